package signing

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
)

// The helper is a link, FOLDER/FORMAT/cordon, since git runs it with no shell and
// no arguments of ours. It finds the offer and the socket by that path.
const folderName, offerName, socketName = "git-signing", "offer.json", "socket"

// DefaultKey stands for the SSH key where the sandbox cannot be told which that is.
const DefaultKey = "the-users-default-key"

// Folder holds the helper's files. shelf is a per-run folder that the sandbox can only read.
func Folder(shelf string) string { return filepath.Join(shelf, folderName) }

// Socket is where the broker must listen.
func Socket(shelf string) string { return filepath.Join(Folder(shelf), socketName) }

// HelperPath is what git must take for the program of a format.
func HelperPath(shelf string, f Format) string {
	return filepath.Join(Folder(shelf), string(f), "cordon")
}

// Install puts the offer on the shelf, and a helper for each of its programs.
// self is a program that calls Helper if IsHelper.
func (o Offer) Install(shelf, self string) error {
	for format := range o.Programs {
		path := HelperPath(shelf, format)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(self, path)); err != nil {
			return err
		}
	}
	text, err := json.Marshal(o)
	return cmp.Or(err, os.WriteFile(filepath.Join(Folder(shelf), offerName), text, 0o600))
}

// IsHelper reports whether a program that was run by this name is the helper.
func IsHelper(name string) bool { return filepath.Base(filepath.Dir(filepath.Dir(name))) == folderName }

type helper struct {
	Offer
	folder string
	format Format
	args   []string
}

// Helper acts as gpg, gpgsm or ssh-keygen for git in the sandbox, and returns the exit status.
func Helper(args []string) int {
	dir := filepath.Dir(args[0])
	h := helper{folder: filepath.Dir(dir), format: Format(filepath.Base(dir)), args: args[1:]}
	err := h.run()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return max(failed.ExitCode(), 1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cordon:", printable.Line(err.Error()))
		return 2
	}
	return 0
}

func (h *helper) run() error {
	text, err := os.ReadFile(filepath.Join(h.folder, offerName))
	if err := cmp.Or(err, json.Unmarshal(text, &h.Offer)); err != nil {
		return err
	}
	switch {
	case h.format == SSH && h.after("-Y") == "sign":
		return h.signSSH()
	case h.format == SSH, !h.usesUsersKeys():
	case h.after("-bsau") != "":
		return h.signGnuPG()
	case h.format == OpenPGP:
		return h.verifyOpenPGP()
	default:
		fmt.Fprintln(os.Stderr, "cordon: your X.509 certificates are not in the sandbox: verify this outside")
	}
	return h.command(h.args...).Run()
}

func (h *helper) usesUsersKeys() bool {
	return os.Getenv("HOME") == h.Home && os.Getenv("GNUPGHOME") == h.GnuPGHome
}

// after returns the argument that follows a flag.
func (h *helper) after(flag string) string {
	if i := slices.Index(h.args, flag); i >= 0 && i+1 < len(h.args) {
		return h.args[i+1]
	}
	return ""
}

// command is the real program, which is contained like its caller.
func (h *helper) command(args ...string) *exec.Cmd {
	program := h.Programs[h.format]
	if path, err := exec.LookPath(program); err != nil || !canRead(path) {
		program = h.format.Program()
	}
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// signsItself signs inside the sandbox if the key is not the user's, such as one that a test made.
func (h *helper) signsItself(key string, input []byte) bool {
	cmd := h.command(h.args...)
	cmd.Stdin = bytes.NewReader(input)
	return (h.format != h.Format || !slices.Contains(h.Names, key)) && cmd.Run() == nil
}

func (h *helper) signGnuPG() error {
	key := h.after("-bsau")
	object, err := io.ReadAll(os.Stdin)
	if err != nil || h.signsItself(key, object) {
		return err
	}
	answer, err := h.ask(request{Format: h.format, Key: key, Object: object})
	if err == nil {
		fmt.Fprint(os.Stderr, "\n", answer.Status)
		_, err = os.Stdout.Write(answer.Signature)
	}
	return err
}

func (h *helper) signSSH() error {
	key, file := h.after("-f"), h.args[len(h.args)-1]
	if strings.HasPrefix(filepath.Base(key), ".git_signing_key_tmp") { // how git passes a literal key
		literal, _ := safefile.Read(key, maxObject)
		key = strings.TrimSpace(string(literal))
	}
	object, err := os.ReadFile(file)
	if err != nil || h.signsItself(key, nil) {
		return err
	}
	if h.after("-n") != "git" {
		return errors.New(`only signatures in the namespace "git" are made`)
	}
	answer, err := h.ask(request{Format: SSH, Key: key, Object: object})
	if err != nil {
		return err
	}
	return os.WriteFile(file+".sig", answer.Signature, 0o600)
}

// verifyOpenPGP runs gpg in the sandbox, on a copy of the user's public keys, so that a stranger's
// signature is never parsed outside.
func (h *helper) verifyOpenPGP() error {
	home := filepath.Join(os.TempDir(), "cordon-public-keys")
	if _, err := os.Stat(home); err != nil {
		if err := h.fetchKeyring(home); err != nil {
			return fmt.Errorf("copying your public keys: %v", err)
		}
	}
	args := []string{"--homedir", home, "--no-autostart"}
	if own := filepath.Join(cmp.Or(h.GnuPGHome, filepath.Join(h.Home, ".gnupg")), "pubring.kbx"); canRead(own) {
		args = append(args, "--keyring", own)
	}
	return h.command(append(args, h.args...)...).Run()
}

func canRead(file string) bool {
	_, err := safefile.Head(file, 1)
	return err == nil
}

func (h *helper) fetchKeyring(home string) error {
	answer, err := h.ask(request{Keyring: true})
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "cordon-public-keys")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	k := answer.Keyring
	if err := os.WriteFile(filepath.Join(dir, "gpg.conf"), []byte(k.Options), 0o600); err != nil {
		return err
	}
	gpg := func(input []byte, args ...string) error {
		cmd := h.command(append([]string{"--homedir", dir, "--no-autostart", "--batch", "--quiet"}, args...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), nil, nil
		return cmd.Run()
	}
	if len(k.Keys) > 0 {
		// A key that this gpg rejects leaves the others usable.
		gpg(k.Keys, "--import-options", "import-local-sigs", "--import")
	}
	if err := cmp.Or(gpg(k.Trust, "--import-ownertrust"), gpg(nil, "--check-trustdb")); err != nil {
		return err
	}
	if err := os.Rename(dir, home); !errors.Is(err, os.ErrExist) { // another git may have been first
		return err
	}
	return nil
}

func (h *helper) ask(req request) (answer reply, err error) {
	req.Object = req.Object[:min(len(req.Object), maxObject+1)] // just enough for the broker to refuse it
	folder, err := os.Open(h.folder)
	if err != nil {
		return answer, err
	}
	defer folder.Close()
	conn, err := net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName)) // the full path may be too long
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	if err = json.NewEncoder(conn).Encode(req); err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return answer, err
}
