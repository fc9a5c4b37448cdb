package run

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
	"github.com/cordon/cordon/internal/contain/egress/gitssh"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// planSSH picks the remotes for which the user's key is used: origin's, unless the GitHub token serves them.
func (p *plan) planSSH() {
	if !p.usesOrigin() {
		return
	}
	needsKey := func(u gitremote.URL) bool { return u.IsSSH() && p.repository.rewrite(u.String()) == u.String() }
	for _, u := range p.git.origin {
		if needsKey(u) && slices.ContainsFunc(p.currentOrigin(), u.Same) {
			p.git.ssh = append(p.git.ssh, u)
		}
	}
	p.noteOtherOrigin("your SSH key", needsKey)
}

// addSSH has git run the helper in place of ssh.
func (p *plan) addSSH(spec *sandbox.Spec) []gitSetting {
	if len(p.git.ssh) == 0 {
		return nil
	}
	if p.dryRun {
		if program, err := p.sshProgram(); err != nil {
			p.noteOnce("git cannot use SSH: %v", err)
		} else {
			p.noteOnce("git's SSH runs outside, by %s, to %s %s alone", program.Args[0], p.settings.GitHub, p.git.ssh[0].Name())
		}
	}
	spec.Sockets = append(spec.Sockets, gitssh.Socket(p.shelf))
	spec.Env = slices.DeleteFunc(slices.Clone(spec.Env), func(v string) bool { // these would outrank the settings
		return strings.HasPrefix(v, "GIT_SSH_COMMAND=") || strings.HasPrefix(v, "GIT_SSH_VARIANT=") || strings.HasPrefix(v, "GIT_SSH=")
	})
	return []gitSetting{{"core.sshCommand", printable.ShellWord(gitssh.HelperPath(p.shelf))}, {"ssh.variant", "ssh"}}
}

func (s *supervisor) startSSH(pushes gitpush.Config, contacted func(egress.Contact) error) error {
	if len(s.git.ssh) == 0 {
		return nil
	}
	offer := gitssh.Offer{Remotes: mapped(s.git.ssh, gitremote.URL.String), Otherwise: cmp.Or(environ.Get(s.env, "GIT_SSH_COMMAND"), "ssh")}
	if err := offer.Install(s.shelf, s.self); err != nil {
		return err
	}
	listener, err := daemon.Listen(gitssh.Socket(s.shelf))
	if err != nil {
		return err
	}
	s.ssh = &gitssh.Broker{
		Remotes: s.git.ssh, ReadOnly: s.settings.GitHub == "read", Program: s.sshProgram, Pushes: gitpush.NewGuard(pushes),
		Proxy: s.proxy, BeforeContact: contacted, OnRefuse: s.journal.sshRefused,
	}
	s.servers.Go(func() { s.ssh.Serve(s.ctx, listener) })
	return nil
}

// sshProgram gives the ssh that git would run outside, unless a contained command could have had a say in it.
func (p *plan) sshProgram() (program gitssh.Program, err error) {
	program.Env, program.Args = p.outsideEnviron(), []string{cmp.Or(p.getenv("GIT_SSH"), "ssh")}
	line := p.getenv("GIT_SSH_COMMAND")
	if setting, ok := p.gitConfig().Get("core.sshcommand"); ok && line == "" {
		if line, err = setting.Value, p.checkIsTrusted(setting); setting.Scope == gitsettings.Repository { // it may have come in an archive
			err = errors.New("the repository's core.sshCommand is not run outside the sandbox: move it to your own settings")
		}
	}
	if line != "" {
		line = strings.NewReplacer("$HOME/", "~/", "${HOME}/", "~/").Replace(line)
		program.Args = mapped(gitsettings.Words(line), p.gitConfig().ExpandHome)
	}
	if err != nil || len(program.Args) == 0 || strings.ContainsAny(line, "$`;|&<>") { // git would use a shell
		return program, cmp.Or(err, errors.New("your ssh command is not a program with arguments"))
	}
	settings := filepath.Join(p.realHome, ".ssh", "config")
	for i, arg := range program.Args {
		if file, ok := strings.CutPrefix(arg, "-F"); ok {
			settings = gitsettings.From("/", cmp.Or(file, program.Args[min(i+1, len(program.Args)-1)]))
		}
	}
	program.Args[0], err = p.findProgram(program.Args[0], program.Env)
	files := append(p.pathsIn(strings.Join(program.Args[1:], " ")), filepath.Join(p.realHome, ".ssh", "known_hosts"))
	return program, cmp.Or(err, p.checkFilesAreTrusted(files...), p.checkSSHSettings(settings, 0))
}

// checkSSHSettings fails if a contained command could have written a file of ssh's settings, or what it includes or runs.
func (p *plan) checkSSHSettings(file string, depth int) error {
	const maxDepth = 16 // ssh's own
	if err := p.checkFilesAreTrusted(file); err != nil {
		return err
	} else if depth > maxDepth {
		return fmt.Errorf("%s is included too deeply", file)
	}
	text, _ := safefile.Read(file, 16<<20) // ssh does without, or says why not
	for line := range strings.Lines(string(text)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
		if len(words) == 0 {
			continue
		}
		var errs []error
		switch strings.ToLower(words[0]) {
		case "include":
			errs = append(errs, p.checkFilesAreTrusted(p.pathsIn(line)...))
			for _, word := range words[1:] {
				pattern := gitsettings.From(filepath.Join(p.realHome, ".ssh"), p.gitConfig().ExpandHome(word))
				included, _ := filepath.Glob(pattern)
				errs = append(errs, p.checkFilesAreTrusted(pattern))
				for _, file := range included {
					errs = append(errs, p.checkSSHSettings(file, depth+1))
				}
			}
		case "match", "proxycommand", "knownhostscommand", "userknownhostsfile", "pkcs11provider", "securitykeyprovider":
			errs = append(errs, p.checkFilesAreTrusted(p.pathsIn(line)...))
		}
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
}
