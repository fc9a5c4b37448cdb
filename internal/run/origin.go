package run

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/guard"
)

// settleOrigin finds the addresses of the workspace's repository: those that the user allowed, or else
// origin's before any run could edit it. It must come before this run leaves a note of its own.
func (p *plan) settleOrigin(gitHubServer string) error {
	grants, c := guard.Grants{Dirs: p.Dirs}, p.gitConfig()
	// A run in any of a repository's checkouts or folders can edit origin, so the note is kept for its git folder.
	places := []string{p.Workspace, c.Top}
	if filepath.Base(c.Common) == ".git" {
		places = append(places, filepath.Dir(c.Common))
	}
	note, err := firstNote(grants.Origin, append(places, c.Common))
	if p.git.originWasSettled = err == nil; errors.Is(err, fs.ErrNotExist) {
		note, _ = firstNote(grants.Repository, places) // all that an older Cordon noted
		if !p.hasBeenWritable(p.Workspace) && !p.hasBeenWritable(c.Common) {
			note = strings.Join(mapped(p.currentOrigin(), gitremote.URL.String), "\n")
		}
		if err = nil; !p.dryRun {
			err = grants.SetOrigin(c.Common, note)
		}
	}
	for _, line := range strings.Fields(note) {
		if !strings.Contains(line, ":") { // OWNER/NAME
			line = "git@" + gitHubServer + ":" + line + ".git"
		}
		if u, ok := gitremote.Parse(line); ok {
			p.git.origin = append(p.git.origin, u)
		}
	}
	return err
}

func firstNote(read func(dir string) (string, error), dirs []string) (note string, err error) {
	for _, dir := range dirs {
		if note, err = read(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return note, err
}

// hasBeenWritable reports whether an earlier run could write dir, or that cannot be ruled out.
func (p *plan) hasBeenWritable(dir string) bool {
	if _, found, _ := p.emailNoteAbove(dir); found != "" {
		return true
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := (guard.Grants{Dirs: p.Dirs}).Repository(dir); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

// currentOrigin returns where git would now fetch origin from and push it to, with the user's rewrites.
func (p *plan) currentOrigin() (all []gitremote.URL) {
	for _, s := range p.gitConfig().Settings {
		var addresses []string
		switch s.Key() {
		case "remote.origin.url":
			addresses = []string{cmp.Or(p.rewrittenBy("insteadof", s.Value), s.Value), p.rewrittenBy("pushinsteadof", s.Value)}
		case "remote.origin.pushurl":
			addresses = []string{cmp.Or(p.rewrittenBy("insteadof", s.Value), s.Value)}
		}
		for _, address := range addresses {
			if u, ok := gitremote.Parse(address); ok && !slices.ContainsFunc(all, u.Same) {
				all = append(all, u)
			}
		}
	}
	return all
}

// rewrittenBy applies the longest of git's url.*.NAME settings that fits. It returns "" if none does.
func (p *plan) rewrittenBy(name, address string) (rewritten string) {
	longest := -1
	for _, s := range p.gitConfig().Settings {
		if rest, ok := strings.CutPrefix(address, s.Value); ok && s.HasKey("url.*."+name) && len(s.Value) > longest {
			rewritten, longest = s.Subsection+rest, len(s.Value)
		}
	}
	return rewritten
}

// usesOrigin reports whether the command may have the user's SSH key or forge token used for it.
func (p *plan) usesOrigin() bool { return p.settings.GitHub != "none" && p.Briefing == nil }

// noteOtherOrigin says that a key or token is withheld from an address that origin has now.
func (p *plan) noteOtherOrigin(what string, wouldServe func(gitremote.URL) bool) {
	for _, u := range p.currentOrigin() {
		if wouldServe(u) && !slices.ContainsFunc(p.git.origin, u.Same) {
			p.noteOnce("%s will not be used for origin, %s, since a run could have set that. If it is right: %s",
				what, u, grant.Command(grant.Grant{Kind: grant.Repository, Value: u.String(), Workspace: p.Workspace}))
		}
	}
}
