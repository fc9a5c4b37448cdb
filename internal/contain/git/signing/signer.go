package signing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/process"
	"github.com/cordon/cordon/internal/base/safefile"
)

// Signer runs the user's program outside the sandbox. Every field must come from a trusted source.
type Signer struct {
	Program string
	// Key is user.signingKey: for SSH a full path, or a key as git takes it literally.
	Key string
	// KeyCommand prints the SSH key, if there is no Key.
	KeyCommand []string
	// GnuPGHome is the folder of gpg's settings.
	GnuPGHome string
	Env       []string
	// Dir is a folder for scratch files, which the sandbox cannot reach.
	Dir string
	// Timeout ends a program that waits for a person.
	Timeout time.Duration
}

// LiteralKey returns the SSH key that a setting spells out, if it does not name a file.
func LiteralKey(setting string) (key string, ok bool) {
	key, ok = strings.CutPrefix(setting, "key::")
	return key, ok || strings.HasPrefix(key, "ssh-")
}

func (s Signer) sign(ctx context.Context, format Format, object []byte) (answer reply, err error) {
	if format == SSH {
		answer.Signature, err = s.signSSH(ctx, object)
	} else {
		answer.Signature, answer.Status, err = s.run(ctx, object, s.Program, "--status-fd=2", "-bsau", s.Key)
		answer.Status = keepLines(answer.Status, isStatus)
	}
	if err == nil && !bytes.HasPrefix(answer.Signature, []byte("-----BEGIN ")) {
		err = fmt.Errorf("%s gave no signature", s.Program)
	}
	return answer, err
}

func (s Signer) signSSH(ctx context.Context, object []byte) ([]byte, error) {
	if s.Key == "" {
		printed, _, err := s.run(ctx, nil, s.KeyCommand[0], s.KeyCommand[1:]...)
		s.Key, _, _ = strings.Cut(string(printed), "\n")
		if _, ok := LiteralKey(s.Key); err != nil || !ok {
			return nil, cmp.Or(err, errors.New("gpg.ssh.defaultKeyCommand printed no key"))
		}
	}
	dir, err := os.MkdirTemp(s.Dir, "sign")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Not on standard input, which ssh-keygen would also take for a passphrase.
	file, keyFile := filepath.Join(dir, "object"), s.Key
	err = os.WriteFile(file, object, 0o600)
	if key, ok := LiteralKey(s.Key); ok && err == nil {
		keyFile = filepath.Join(dir, "key")
		err = os.WriteFile(keyFile, []byte(key), 0o600)
	}
	if err == nil {
		_, _, err = s.run(ctx, nil, s.Program, "-Y", "sign", "-n", "git", "-f", keyFile, file)
	}
	if err != nil {
		return nil, err
	}
	return safefile.Read(file+".sig", maxObject)
}

// keyring is what gpg needs to judge a signature as the user's does.
type keyring struct {
	Keys, Trust []byte
	Options     string
}

func (s Signer) export(ctx context.Context) (k keyring, err error) {
	if k.Keys, _, err = s.run(ctx, nil, s.Program, "--export-options", "export-local-sigs", "--export"); err != nil {
		return k, err
	}
	k.Trust, _, err = s.run(ctx, nil, s.Program, "--export-ownertrust")
	options, _ := safefile.Read(filepath.Join(s.GnuPGHome, "gpg.conf"), maxObject)
	k.Options = keepLines(string(options), func(line string) bool {
		words := strings.Fields(line)
		return len(words) > 0 && slices.Contains([]string{
			"trust-model", "always-trust", "trusted-key", "completes-needed", "marginals-needed", "max-cert-depth", "min-cert-level", "weak-digest",
		}, words[0])
	})
	return k, err
}

// run runs a program with no terminal, because the sandbox's command is using the user's.
func (s Signer) run(ctx context.Context, input []byte, program string, args ...string) (stdout []byte, stderr string, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var out, messages bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", s.Env, time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &out, &messages
	process.Detach(cmd)
	if err = cmd.Run(); err == nil || errors.Is(err, exec.ErrWaitDelay) { // an agent that it started may hold the pipes
		return out.Bytes(), messages.String(), nil
	}
	const unlock = "; a passphrase cannot be typed here, so first unlock the key in ssh-agent or gpg-agent"
	said := strings.Join(strings.Fields(keepLines(messages.String(), func(line string) bool { return !isStatus(line) })), " ")
	switch {
	case ctx.Err() != nil:
		return nil, "", fmt.Errorf("%s did not answer in %s%s", program, s.Timeout, unlock)
	case strings.Contains(said, "passphrase"), strings.Contains(messages.String(), "PINENTRY_LAUNCHED"), strings.Contains(said, "/dev/tty"):
		return nil, "", fmt.Errorf("%s failed: %.300s%s", program, said, unlock)
	}
	return nil, "", fmt.Errorf("%s failed: %.300s", program, cmp.Or(said, err.Error()))
}

func isStatus(line string) bool { return strings.HasPrefix(line, "[GNUPG:] ") }

func keepLines(text string, keep func(string) bool) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return !keep(line) }), "")
}
