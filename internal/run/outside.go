package run

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
)

// These check the programs that git would run and that Cordon runs for it, outside: a signer, or ssh.

// checkIsTrusted fails if a contained command could have written a setting. In a
// repository's own file the file broker lets it write none that picks a key or a
// program, but for user.name and user.email.
func (p *plan) checkIsTrusted(setting gitsettings.Setting) error {
	for i, file := range setting.Files {
		guarded := i == 0 && setting.Scope == gitsettings.Repository && safefile.Resolve(file) == file &&
			withinAny(file, p.broker.Roots()) && !withinAny(file, p.settings.Write) &&
			!slices.ContainsFunc(p.settings.Unprotect, func(tree string) bool { return safefile.Within(file, filepath.Join(p.Workspace, tree)) })
		if !guarded && !p.trusts(file) {
			return fmt.Errorf("%s comes from %s, which a contained command could have written: set it elsewhere", setting.Key(), file)
		}
	}
	return nil
}

func (p *plan) checkFilesAreTrusted(paths ...string) error {
	for _, path := range paths {
		if !p.trusts(path) {
			return fmt.Errorf("a contained command could have written %s: move it out of the workspace", path)
		}
	}
	return nil
}

func (p *plan) findProgram(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		path := gitsettings.From(p.gitConfig().Top, name)
		_, err := exec.LookPath(path)
		return path, cmp.Or(p.checkFilesAreTrusted(path), err)
	}
	if path := p.findTrusted(name, env); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("%s is not on PATH, but for folders that a contained command can write", name)
}

// outsideEnviron leaves out the terminal, the desktop if nobody is there, and any
// variable that leads to what the command can write, as PYTHONPATH might.
func (p *plan) outsideEnviron() []string {
	return slices.DeleteFunc(p.trustedEnviron(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		prompts := slices.Contains([]string{"DISPLAY", "WAYLAND_DISPLAY", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE"}, name)
		return name == "GPG_TTY" || prompts && p.Profile.Unattended || name != "PATH" && p.checkFilesAreTrusted(p.pathsIn(value)...) != nil
	})
}

// pathsIn lists the full paths that a value or a command line seems to name.
func (p *plan) pathsIn(text string) (paths []string) {
	text = strings.NewReplacer("$HOME/", p.realHome+"/", "${HOME}/", p.realHome+"/", "~/", p.realHome+"/").Replace(text)
	for _, separators := range []string{":", " :;=,()<>|&\"'`"} { // a path may hold blanks
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			if filepath.IsAbs(word) {
				paths = append(paths, word)
			}
		}
	}
	if strings.Contains(text, p.Workspace+"/") {
		paths = append(paths, p.Workspace)
	}
	return distinct(paths)
}
