package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/git/signing"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// signingPlan turns git's settings, as they were at the start, into a broker.
type signingPlan struct {
	*plan
	config *gitsettings.Config
	format signing.Format
}

// addSigning has git sign through a broker, if its settings speak of signatures.
func (p *plan) addSigning(spec *sandbox.Spec) (settings []gitSetting, err error) {
	s := signingPlan{plan: p, config: p.gitConfig()}
	format, _ := s.config.Get("gpg.format")
	s.format = signing.Format(cmp.Or(format.Value, string(signing.OpenPGP)))
	if s.format.Program() == "" || !s.isSetUp() && !s.verifies() && !slices.ContainsFunc(s.config.Settings, asksToSign) {
		return nil, nil
	}
	offer := signing.Offer{Format: s.format, Names: s.keyNames(), Programs: map[signing.Format]string{}, Home: p.home, GnuPGHome: environ.Get(spec.Env, "GNUPGHOME")}
	for _, f := range distinct([]signing.Format{s.format, signing.OpenPGP}) {
		_, offer.Programs[f] = s.programSetting(f)
		settings = append(settings, gitSetting{"gpg." + string(f) + ".program", signing.HelperPath(p.shelf, f)})
	}
	if s.format == signing.SSH && len(offer.Names) > 0 {
		settings = append(settings, gitSetting{"gpg.ssh.defaultKeyCommand", "echo key::" + signing.DefaultKey})
		// It may lie beside programs. A folder that the user named is theirs to show.
		if key := safefile.Resolve(strings.TrimSuffix(s.keyFile(), ".pub")); s.keyFile() != "" && !withinAny(key, p.settings.Read) {
			spec.Hidden = append(spec.Hidden, key)
		}
	}
	if s.config.Enabled("push.gpgsign") {
		p.noteOnce("git's push.gpgSign is set, but only commits and tags can be signed in the sandbox: a signed push will fail")
	}
	spec.Sockets = append(spec.Sockets, signing.Socket(p.shelf))
	if p.dryRun {
		if signer, err := s.signer(); err != nil {
			p.noteOnce("git cannot sign: %v", err)
		} else {
			p.noteOnce("git's commits and tags are signed outside, by %s", signer.Program)
		}
	} else if p.git.stopSigning == nil {
		err = s.start(offer)
	}
	return settings, err
}

func (s signingPlan) start(offer signing.Offer) error {
	if err := offer.Install(s.shelf, s.self); err != nil {
		return err
	}
	listener, err := daemon.Listen(signing.Socket(s.shelf))
	if err != nil {
		return err
	}
	broker := &signing.Broker{Offer: offer, Signer: s.signer, OnRefuse: func(why string) { s.onUnsigned(why) }}
	if _, err := os.Stat(s.gnuPGHome()); err == nil && (s.isSetUp() || s.verifies()) {
		broker.Keyring = func() (signing.Signer, error) { return s.program(signing.OpenPGP) }
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { broker.Serve(ctx, listener); close(done) }()
	s.git.stopSigning = func() { cancel(); <-done }
	return nil
}

func asksToSign(s gitsettings.Setting) bool {
	return s.HasKey("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign") && s.IsTrue()
}

// isSetUp does not go by a repository's gpgSign alone, which a contained command can set.
func (s signingPlan) isSetUp() bool {
	return slices.ContainsFunc(s.config.Settings, func(setting gitsettings.Setting) bool {
		return setting.HasKey("user.signingkey", "gpg.format", "gpg.*.program", "gpg.*.defaultkeycommand") ||
			asksToSign(setting) && setting.Scope != gitsettings.Repository && s.checkIsTrusted(setting) == nil
	})
}

func (s signingPlan) verifies() bool {
	return s.config.Enabled("merge.verifysignatures") || s.config.Enabled("log.showsignature")
}

// keyFile is the file of the SSH key, if the settings name one.
func (s signingPlan) keyFile() string {
	key, _ := s.config.Get("user.signingkey")
	if _, literal := signing.LiteralKey(key.Value); literal || key.Value == "" {
		return ""
	}
	return gitsettings.From(s.config.Top, s.config.ExpandHome(key.Value))
}

func (s signingPlan) gnuPGHome() string {
	return cmp.Or(s.getenv("GNUPGHOME"), filepath.Join(s.realHome, ".gnupg"))
}

// keyNames lists what git in the sandbox will call the user's key. A key in the
// workspace has none, since git can use it there.
func (s signingPlan) keyNames() []string {
	key, _ := s.config.Get("user.signingkey")
	switch literal, isLiteral := signing.LiteralKey(key.Value); {
	case s.format != signing.SSH && s.mayBeChanged(s.gnuPGHome()):
		return nil
	case s.format != signing.SSH && key.Value != "":
		return []string{key.Value}
	case s.format != signing.SSH:
		name, email := s.committer("name"), s.committer("email")
		return []string{name + " <" + email + ">", strings.Trim(name, ` .,:;"'`) + " <" + email + ">"} // git trims names
	case key.Value == "" || strings.Contains(key.Value, "PRIVATE KEY"):
		return []string{signing.DefaultKey}
	case isLiteral:
		return []string{strings.TrimSpace(literal)}
	case s.mayBeChanged(s.keyFile()):
		return nil
	}
	if rest, ok := strings.CutPrefix(key.Value, "~/"); ok {
		return []string{s.keyFile(), s.home + "/" + rest}
	}
	return []string{key.Value}
}

// committer gives the name or email by which gpg finds a key when none is set. It
// passes over any that a contained command could have chosen, to get another of the user's keys.
func (s signingPlan) committer(part string) string {
	found := map[string]string{}
	for _, setting := range s.config.Settings {
		if setting.Name == part && (setting.Section != "user" || setting.Scope != gitsettings.Repository || len(setting.Files) > 1) && s.checkIsTrusted(setting) == nil {
			found[setting.Key()] = setting.Value
		}
	}
	if part == "email" {
		found["user.email"] = cmp.Or(found["user.email"], s.getenv("EMAIL"))
	}
	return cmp.Or(s.getenv("GIT_COMMITTER_"+strings.ToUpper(part)), found["committer."+part], found["user."+part])
}

// signer gives what signs, or says why nothing may.
func (s signingPlan) signer() (signing.Signer, error) {
	format, _ := s.config.Get("gpg.format")
	key, _ := s.config.Get("user.signingkey")
	signer, err := s.program(s.format)
	switch {
	case s.Profile.ReadOnly || s.Briefing != nil:
		err = errors.New("this run's commits are not kept, so it gets no signatures: use --no-gpg-sign")
	case !s.isSetUp():
		err = errors.New("your own settings choose no key: set user.signingKey outside")
	}
	if err := cmp.Or(s.checkIsTrusted(format), s.checkIsTrusted(key), err); err != nil {
		return signer, err
	}
	switch signer.Key = key.Value; {
	case s.format != signing.SSH && key.Value == "":
		signer.Key = s.keyNames()[0]
	case s.format != signing.SSH:
	case key.Value == "":
		signer.KeyCommand, err = s.keyCommand(signer.Env)
	case s.keyFile() != "":
		signer.Key = s.keyFile()
		private := strings.TrimSuffix(signer.Key, ".pub")
		err = s.checkFilesAreTrusted(private, private+".pub")
	}
	return signer, err
}

func (s signingPlan) programSetting(f signing.Format) (setting gitsettings.Setting, program string) {
	keys := []string{"gpg." + string(f) + ".program"}
	if f == signing.OpenPGP {
		keys = append(keys, "gpg.program")
	}
	setting, _ = s.config.Get(keys...)
	return setting, cmp.Or(s.config.ExpandHome(setting.Value), f.Program())
}

// knownSigners are the programs that a repository may choose. Its settings may
// have come in an archive, and another program might do anything with any arguments.
var knownSigners = []string{"gpg", "gpg2", "gpgsm", "ssh-keygen", "op-ssh-sign", "gitsign", "smimesign"}

// program gives a signer with no key.
func (s signingPlan) program(f signing.Format) (signer signing.Signer, err error) {
	signer = signing.Signer{GnuPGHome: s.gnuPGHome(), Env: s.outsideEnviron(), Dir: s.scratch, Timeout: 2 * time.Minute}
	if s.Profile.Unattended {
		signer.Timeout = 20 * time.Second
	}
	setting, name := s.programSetting(f)
	if setting.Scope == gitsettings.Repository && !slices.Contains(knownSigners, filepath.Base(name)) {
		return signer, fmt.Errorf("the repository's %s is not run outside the sandbox: move it to your own settings", setting.Key())
	}
	signer.Program, err = s.findProgram(name, signer.Env)
	if home := signer.GnuPGHome; f != signing.SSH { // these name programs
		err = cmp.Or(err, s.checkFilesAreTrusted(home, home+"/gpg.conf", home+"/gpgsm.conf", home+"/gpg-agent.conf", home+"/common.conf", home+"/dirmngr.conf", home+"/scdaemon.conf"))
	}
	return signer, cmp.Or(s.checkIsTrusted(setting), err)
}

func (s signingPlan) keyCommand(env []string) (_ []string, err error) {
	setting, _ := s.config.Get("gpg.ssh.defaultkeycommand")
	words := gitsettings.Words(setting.Value)
	switch {
	case setting.Value == "":
		return nil, errors.New("neither user.signingKey nor gpg.ssh.defaultKeyCommand is set")
	case len(words) == 0:
		return nil, errors.New("gpg.ssh.defaultKeyCommand is not a program with arguments")
	case setting.Scope == gitsettings.Repository && setting.Value != "ssh-add -L":
		return nil, errors.New("the repository's gpg.ssh.defaultKeyCommand is not run outside the sandbox: move it to your own settings")
	}
	words[0], err = s.findProgram(words[0], env)
	return words, cmp.Or(s.checkIsTrusted(setting), s.checkFilesAreTrusted(s.pathsIn(strings.Join(words, " "))...), err)
}
