package console

import (
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/record"
)

// liftable is a refusal, with the ways to lift it.
type liftable struct {
	record.Refusal
	// Allows says in words what its grants allow.
	Allows []string `json:"allows"`
	// Scopes are those that are on offer, and Lifted those in which its grants are entries now.
	Scopes []grant.Scope `json:"scopes"`
	Lifted []grant.Scope `json:"lifted"`
}

func scopesOf(f record.Refusal, run record.Run) []grant.Scope {
	return slices.DeleteFunc(grant.Scopes(f.Grants), func(s grant.Scope) bool { return s == grant.Run && run.State != record.Running })
}

func extentOf(run record.Run, scope grant.Scope) grant.Extent {
	return grant.Extent{Scope: scope, Workspace: run.Folder(), Run: run.ID}
}

func (c *console) liftables(r *request, run record.Run) []liftable {
	entries := map[grant.Scope]func() ([]grant.Grant, error){}
	for _, scope := range []grant.Scope{grant.Run, grant.Workspace, grant.Always} {
		entries[scope] = sync.OnceValues(func() ([]grant.Grant, error) {
			return guard.Grants{Dirs: c.Dirs}.List(r.Context(), extentOf(run, scope))
		})
	}
	all := []liftable{}
	for _, f := range run.Refusals {
		l := liftable{f, []string{}, []grant.Scope{}, []grant.Scope{}}
		for _, g := range f.Grants {
			l.Allows = append(l.Allows, g.String())
		}
		if c.OwnFiles {
			l.Scopes = append(l.Scopes, scopesOf(f, run)...)
		}
		for _, scope := range l.Scopes {
			stored, _ := entries[scope]() // a file that cannot be read lifts nothing, and lifting says why
			if !slices.ContainsFunc(f.Grants, func(g grant.Grant) bool { return !isAmong(g, stored, scope) }) {
				l.Lifted = append(l.Lifted, scope)
			}
		}
		all = append(all, l)
	}
	return all
}

// isAmong allows for how a grant is stored: without its workspace, and for a run under that run's profile.
func isAmong(g grant.Grant, stored []grant.Grant, scope grant.Scope) bool {
	return slices.ContainsFunc(stored, func(entry grant.Grant) bool {
		if entry.Workspace = g.Workspace; scope == grant.Run {
			entry.Profile = g.Profile
		}
		return entry == g
	})
}

// lifting names a refusal by the grants that the page showed for it.
type lifting struct {
	Grants []grant.Grant `json:"grants"`
	Scope  grant.Scope   `json:"scope"`
	Revoke bool          `json:"revoke"`
}

type lifted struct {
	// Changed is false if it was so already.
	Changed    bool     `json:"changed"`
	Shortfalls []string `json:"shortfalls"`
}

// lift grants only what would lift one of the run's own refusals.
func (c *console) lift(r *request, run record.Run) (lifted, error) {
	wanted, err := decode[lifting](r)
	if err != nil {
		return lifted{}, err
	}
	if !slices.ContainsFunc(run.Refusals, func(f record.Refusal) bool {
		return slices.Equal(f.Grants, wanted.Grants) && slices.Contains(scopesOf(f, run), wanted.Scope)
	}) {
		return lifted{}, record.ErrOutdated
	}
	change := guard.Grants{Dirs: c.Dirs}.Allow
	if wanted.Revoke {
		change = guard.Grants{Dirs: c.Dirs}.Revoke
	}
	outcome, err := change(r.Context(), extentOf(run, wanted.Scope), wanted.Grants...)
	done := lifted{len(outcome.Changed) > 0, []string{}}
	for _, s := range outcome.Shortfalls {
		done.Shortfalls = append(done.Shortfalls, s.String())
	}
	return done, err
}
