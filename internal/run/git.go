package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// gitPlan is what git gets from the supervisor.
type gitPlan struct {
	config      *gitsettings.Config
	stopSigning func()
	// origin holds the addresses of the workspace's repository, and ssh those for which the user's key is used.
	origin, ssh      []gitremote.URL
	originWasSettled bool // before this run
	dependencies     []egress.Dependency
	// settings lead git to a forge's token and to the dependencies.
	settings []gitSetting
}

func (g *gitPlan) close() {
	if g.stopSigning != nil {
		g.stopSigning()
	}
}

// gitConfig returns git's settings as they were before the command started.
func (p *plan) gitConfig() *gitsettings.Config {
	if p.git.config == nil {
		p.git.config = gitsettings.Load(p.Workspace, p.realHome, p.Environ)
	}
	return p.git.config
}

// addGit lets git work as it does outside. The toolchains have brought the user's
// own settings files. This adds the variables, and makes up for what a repository's
// settings name outside, since those may make nothing readable.
func (p *plan) addGit(spec *sandbox.Spec) error {
	p.noteMissingSettings()
	p.noteLocalOrigin(spec)
	signing, err := p.addSigning(spec)
	if err != nil {
		return fmt.Errorf("preparing git's signatures: %w", err)
	}
	local, err := p.repositorySettings(spec)
	if err != nil {
		return fmt.Errorf("preparing git's settings: %w", err)
	}
	fixed := []gitSetting{
		{"gc.autoDetach", "false"}, {"maintenance.autoDetach", "false"}, // the end of the run would kill it half way
		{"core.splitIndex", "false"}, // the file broker must see the whole index
	}
	ssh := p.addSSH(spec)
	spec.Env = withGitSettings(spec.Env, slices.Concat(
		p.gitVariables(), local, signing, p.requireFilters(), p.repository.gitSettings(), p.git.settings, ssh, p.protectWorktrees(), fixed))
	return nil
}

func (p *plan) noteOnce(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

// noteMissingSettings names what the user would expect to count inside. Git reads a repository's settings for itself.
func (p *plan) noteMissingSettings() {
	c := p.gitConfig()
	for _, fault := range c.Faults {
		if fault.Scope != gitsettings.Repository {
			p.noteOnce("not all of git's settings came along: %s: %v", fault.Source, fault.Err)
		}
	}
	for _, s := range c.Settings {
		if s.Scope == gitsettings.Repository {
			continue
		}
		if _, ok, leftOut := c.Portable(s); !ok && !s.IsForAccess() {
			p.noteOnce("git's %s seems to hold a secret, so it does not count in the sandbox", leftOut)
		}
	}
}

// noteLocalOrigin says what git cannot do with an origin that is a folder. Git would only call it no repository.
func (p *plan) noteLocalOrigin(spec *sandbox.Spec) {
	c := p.gitConfig()
	s, _ := c.Get("remote.origin.url")
	dir := gitsettings.From(c.Top, strings.TrimPrefix(s.Value, "file://"))
	if info, err := os.Stat(dir); s.Value != "" && err == nil && info.IsDir() && !p.reaches(spec, safefile.Resolve(dir)) {
		p.noteUnreachable("git's origin is", dir)
	}
}

// gitVariables returns the settings in the user's environment, but for secrets.
func (p *plan) gitVariables() (settings []gitSetting) {
	c := p.gitConfig()
	for _, s := range c.Settings {
		if s.Scope != gitsettings.Environment || len(s.Files) > 0 && p.mayBeChanged(s.Files...) {
			continue
		}
		e, ok, leftOut := c.Portable(s)
		if leftOut != "" && p.dryRun {
			p.noteOnce("of git's settings, %s stays outside", leftOut)
		}
		if e.Bare {
			e.Value = "true"
		}
		if ok {
			settings = append(settings, gitSetting{e.Key(), e.Value})
		}
	}
	return settings
}

// repositorySettings gives each of the workspace's repositories replacements for the hooks and settings that are out of reach.
func (p *plan) repositorySettings(spec *sandbox.Spec) ([]gitSetting, error) {
	var all []gitSetting
	for i, c := range p.repositories() {
		name := "git-" + strconv.Itoa(i)
		entries, err := p.wrapHooks(spec, c, name+"-hooks")
		if i == 0 {
			entries = append(p.unreachableSettings(spec), entries...)
		}
		if err == nil && len(entries) > 0 && !p.dryRun {
			var settings []gitSetting
			settings, err = p.forRepository(c, name+"-config", entries...)
			all = append(all, settings...)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// repositories returns the settings of the workspace's repository, and then of those in it.
func (p *plan) repositories() []*gitsettings.Config {
	all := []*gitsettings.Config{p.gitConfig()}
	for _, dir := range p.secrets.gitDirs {
		if top := checkoutOfGitDir(dir); dir != all[0].Common && top != "" && safefile.Within(top, p.Workspace) {
			if c := gitsettings.Load(top, p.realHome, p.Environ); c.Common == dir {
				all = append(all, c)
			}
		}
	}
	return all
}

// forRepository puts entries in a file on the shelf, and returns the settings that include it in one repository.
func (p *plan) forRepository(c *gitsettings.Config, name string, entries ...gitconfig.Entry) ([]gitSetting, error) {
	file, condition := filepath.Join(p.shelf, name), "includeIf.gitdir:"+gitsettings.Literal(c.Common)
	return []gitSetting{{condition + ".path", file}, {condition + "/worktrees/*.path", file}},
		os.WriteFile(file, []byte(gitsettings.Format(entries...)), 0o600)
}

// unreachableSettings goes through the settings that were not copied. It returns
// those that git would miss or misread inside, and notes the rest.
func (p *plan) unreachableSettings(spec *sandbox.Spec) (entries []gitconfig.Entry) {
	c := p.gitConfig()
	var copied []string // the files of the setting before, if that was
	for _, s := range c.Settings {
		if s.Scope <= gitsettings.Global && slices.Equal(s.Files, copied) || p.wasCopied(s) {
			copied = s.Files
			continue
		}
		last, _ := c.Get(s.Key())
		counts := last.Entry == s.Entry
		e, portable, _ := c.Portable(s)
		switch missed := p.gitMisses(spec, s); {
		case !counts || !portable:
		case missed && !s.HasKey(gitsettings.AuthorKeys...) && !p.reaches(spec, safefile.Resolve(s.File())):
			p.noteUnreachable("git's settings include", s.File())
		case s.HasKey(gitsettings.FileKeys...) && filepath.IsAbs(e.Value):
			real := safefile.Resolve(e.Value)
			if _, err := os.Stat(real); err == nil && !p.reaches(spec, real) {
				p.noteUnreachable("git's "+s.Key()+" is", e.Value)
			} else if e.Value = real; e != s.Entry || missed {
				entries = append(entries, e)
			}
		case missed:
			entries = append(entries, e)
		}
	}
	return entries
}

// wasCopied reports whether s is in the copy of the user's own settings.
func (p *plan) wasCopied(s gitsettings.Setting) bool {
	return s.Scope <= gitsettings.Global && !p.mayBeChanged(s.Files...)
}

// gitMisses reports whether git inside cannot find the file of a setting that was not copied.
func (p *plan) gitMisses(spec *sandbox.Spec, s gitsettings.Setting) bool {
	switch {
	case s.Scope == gitsettings.Environment:
		return false
	case s.Scope <= gitsettings.Global: // the copy includes the workspace's files
		return !safefile.Within(safefile.Resolve(s.File()), p.Workspace)
	}
	return len(s.Files) > 1 && (s.ViaHome || !p.reaches(spec, s.File()))
}

func (p *plan) noteUnreachable(what, path string) {
	p.noteOnce("%s %s, which is out of reach: add it to sandbox.read", what, safefile.Resolve(path))
}

// requireFilters makes git stop when a filter fails, as one may for want of its
// program or key. Otherwise git would commit what the filter is there to encrypt or strip.
func (p *plan) requireFilters() (settings []gitSetting) {
	c := p.gitConfig()
	var filters []string
	for _, s := range c.Settings {
		if s.HasKey("filter.*.clean", "filter.*.smudge", "filter.*.process") && s.Value != "" && !c.Enabled("filter."+s.Subsection+".required") {
			if _, ok, _ := c.Portable(s); ok {
				filters = append(filters, "filter."+s.Subsection)
			}
		}
	}
	for _, filter := range distinct(filters) {
		settings = append(settings, gitSetting{filter + ".required", "true"})
		for _, key := range []string{filter + ".clean", filter + ".smudge"} {
			if s, _ := c.Get(key); s.Value == "" { // a required filter must work both ways
				settings = append(settings, gitSetting{key, "cat"})
			}
		}
	}
	return settings
}

// protectWorktrees keeps "git gc" away from worktrees outside the workspace, which
// look deleted from inside and whose records are protected.
func (p *plan) protectWorktrees() []gitSetting {
	c := p.gitConfig()
	records, _ := os.ReadDir(filepath.Join(c.Common, "worktrees"))
	for _, record := range records {
		dir := filepath.Join(c.Common, "worktrees", record.Name())
		backlink, _ := safefile.Read(filepath.Join(dir, "gitdir"), 8<<10)
		if dir != c.GitDir && !safefile.Within(safefile.Resolve(gitsettings.From(dir, strings.TrimSpace(string(backlink)))), p.Workspace) {
			if p.dryRun {
				p.noteOnce("git gc expires no reflogs and prunes no worktrees, since some worktrees are out of reach")
			}
			return []gitSetting{{"gc.reflogExpire", "never"}, {"gc.reflogExpireUnreachable", "never"}, {"gc.worktreePruneExpire", "never"}}
		}
	}
	return nil
}

// gitSetting is one key of git's configuration, for this run alone.
type gitSetting struct{ key, value string }

func withGitSettings(env []string, settings []gitSetting) []string {
	count, _ := strconv.Atoi(environ.Get(env, "GIT_CONFIG_COUNT"))
	for _, s := range settings {
		n := strconv.Itoa(count)
		count++
		env = environ.With(env, "GIT_CONFIG_KEY_"+n+"="+s.key, "GIT_CONFIG_VALUE_"+n+"="+s.value, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
	}
	return env
}
