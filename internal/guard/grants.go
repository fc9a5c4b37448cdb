package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// Grants stores all that "cordon allow" and approvals have allowed. Lasting entries go
// to allowed.yaml: the user's own, or the one in Shared if that is set. Those for one
// workspace, or for the runs that are going on, go to the state folder.
type Grants struct {
	Dirs   config.Dirs
	Shared *store.Store
}

const sharedAllowedName = "the store's allowed.yaml"

// SharedAllowedFile returns the entries of a shared store as a policy file.
func SharedAllowedFile(content string) config.File {
	return config.File{Path: sharedAllowedName, Content: content, Trusted: true}
}

// An Outcome is what came of [Grants.Allow] or [Grants.Revoke].
type Outcome struct {
	// Changed are the entries that were added or taken back. The others were there already.
	Changed []grant.Grant
	// Shortfalls are what the runs that are going on could not follow. Show them to the user.
	Shortfalls []Shortfall
}

// Allow stores grants of one kind, all or none, and returns once the runs that are going on follow them.
// A grant for a run alone that the run cannot follow is an error, and is not kept.
//
// It widens the sandbox, so the caller must have it from the user, and never from inside.
func (s Grants) Allow(ctx context.Context, to grant.Extent, grants ...grant.Grant) (o Outcome, err error) {
	switch {
	case len(grants) == 0:
		return o, nil
	case grants[0].Kind == grant.Send:
		return Outcome{Changed: grants}, s.addSends(grants)
	case grants[0].Kind == grant.Repository:
		return Outcome{Changed: grants}, errors.Join(s.SetRepository(grants[0].Path, grants[0].Value), s.SetOrigin(grants[0].Path, grants[0].Value))
	}
	runs, grants, err := s.entriesFor(to, grants)
	if err != nil {
		return o, err
	}
	for _, g := range grants {
		if err := s.checkPath(g, to.Workspace); err != nil {
			return o, err
		}
	}
	err = s.edit(ctx, to, func(all []grant.Grant) ([]grant.Grant, error) {
		o.Changed = nil
		for _, g := range grants {
			if !slices.Contains(all, g) {
				all, o.Changed = append(all, g), append(o.Changed, g)
			}
		}
		return all, nil
	})
	if err != nil {
		return Outcome{}, err
	}
	o.Shortfalls = s.tell(ctx, runs, Change{Grants: grants})
	if to.Scope == grant.Run && len(o.Shortfalls) > 0 {
		_, err = s.Revoke(ctx, to, o.Changed...)
		return Outcome{}, errors.Join(errors.New(o.Shortfalls[0].String()), err)
	}
	return o, nil
}

// Revoke is the reverse of Allow. It fails unless all of grants are entries of that extent.
func (s Grants) Revoke(ctx context.Context, from grant.Extent, grants ...grant.Grant) (Outcome, error) {
	runs, grants, err := s.entriesFor(from, grants)
	if err != nil {
		return Outcome{}, err
	}
	err = s.edit(ctx, from, func(all []grant.Grant) ([]grant.Grant, error) {
		for _, g := range grants {
			if !slices.Contains(all, g) {
				return nil, fmt.Errorf("%v is not in %s", g, s.name(from))
			}
		}
		return slices.DeleteFunc(all, func(g grant.Grant) bool { return slices.Contains(grants, g) }), nil
	})
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Changed: grants, Shortfalls: s.tell(ctx, runs, Change{Grants: grants, Revoked: true})}, nil
}

// Add is Allow for always. It returns the entries that are new.
func (s Grants) Add(ctx context.Context, grants ...grant.Grant) (added []grant.Grant, _ error) {
	o, err := s.Allow(ctx, grant.Extent{Scope: grant.Always}, grants...)
	return o.Changed, err
}

// List returns the entries of one extent.
func (s Grants) List(ctx context.Context, of grant.Extent) ([]grant.Grant, error) {
	if s.Shared == nil {
		return config.ReadAllowed(s.file(of))
	} else if of.Scope != grant.Always {
		return nil, nil
	}
	content, err := s.Shared.Allowed(ctx)
	if err != nil {
		return nil, err
	}
	return config.ParseAllowed(sharedAllowedName, []byte(content))
}

// entriesFor returns grants as they are stored for an extent, and the runs that it covers.
func (s Grants) entriesFor(e grant.Extent, grants []grant.Grant) (runs []Run, entries []grant.Grant, _ error) {
	if err := e.Check(); err != nil {
		return nil, nil, err
	}
	if s.Shared == nil {
		runs = s.Runs(e)
	} else if e.Scope != grant.Always {
		return nil, nil, errors.New("a shared store's entries hold always: it knows no workspace or run")
	}
	if e.Scope == grant.Run && len(runs) == 0 {
		return nil, nil, fmt.Errorf("%s is not going on: allow it for the workspace instead", e.Run)
	}
	for _, g := range grants {
		if s.Shared != nil && (g.Kind.InSandbox() || g.Profile != "") {
			return nil, nil, fmt.Errorf(`%v would have no effect in a shared store, which "cordon run" does not read`, g)
		}
		if g.Workspace = ""; e.Scope == grant.Run && g.Kind.LetsOut() {
			g.Profile = runs[0].Unattended
		}
		entries = append(entries, g)
	}
	return runs, entries, nil
}

// checkPath refuses a path that would open more than it names, or keep later runs from starting.
func (s Grants) checkPath(g grant.Grant, workspace string) error {
	if g.Kind != grant.Read && g.Kind != grant.Write {
		return nil
	}
	self, _ := os.Executable()
	real, err := filepath.EvalSymlinks(g.Value)
	switch workspace = safefile.Resolve(workspace); {
	case !filepath.IsAbs(g.Value):
		return fmt.Errorf("%s is not an absolute path", g.Value)
	case err != nil:
		return err
	case real != g.Value:
		return fmt.Errorf("%s leads through a link, which an agent may have made: if you mean %s, name that", g.Value, real)
	case g.Kind == grant.Write && safefile.Within(self, real):
		return fmt.Errorf("%s holds Cordon's own program: name a smaller folder", real)
	case filepath.IsAbs(workspace) && safefile.Within(real, workspace):
		return fmt.Errorf("%s is in the workspace: there, --show opens a hidden file and --unprotect a protected one", real)
	case filepath.IsAbs(workspace) && g.Kind == grant.Write && safefile.Within(workspace, real):
		return fmt.Errorf("%s holds the workspace, whose files could then not be protected: name a smaller folder", real)
	}
	return s.Dirs.CheckOutside(real, "the path")
}

func (s Grants) file(e grant.Extent) string {
	switch e.Scope {
	case grant.Run:
		return s.Dirs.AllowedFor(e.Run)
	case grant.Workspace:
		return s.Dirs.AllowedIn(e.Workspace)
	}
	return s.Dirs.AllowedFile()
}

// name is what messages call the entries of an extent.
func (s Grants) name(e grant.Extent) string {
	switch {
	case s.Shared != nil:
		return sharedAllowedName
	case e.Scope == grant.Always:
		return s.Dirs.AllowedFile()
	}
	return "the entries " + e.String()
}

func (s Grants) edit(ctx context.Context, e grant.Extent, edit func([]grant.Grant) ([]grant.Grant, error)) error {
	if s.Shared == nil {
		return s.Dirs.EditAllowed(s.file(e), edit)
	}
	return s.Shared.EditAllowed(ctx, func(old []byte) ([]byte, error) {
		grants, err := config.ParseAllowed(sharedAllowedName, old)
		if err == nil {
			grants, err = edit(grants)
		}
		if err != nil {
			return nil, err
		}
		return config.EncodeAllowed(sharedAllowedName, grants)
	})
}

func (s Grants) repositoryNote(workspace string) string {
	return s.Dirs.NoteFile("repository", workspace)
}

// Repository returns the one that a workspace may use the GitHub token for, which is
// empty for none. It fails with [fs.ErrNotExist] if that has not been settled.
func (s Grants) Repository(workspace string) (string, error) {
	name, err := safefile.Read(s.repositoryNote(workspace), 1<<10)
	return string(name), err
}

// SetRepository settles what Repository returns.
func (s Grants) SetRepository(workspace, name string) error {
	return errors.Join(s.Dirs.MakeState(), safefile.Replace(s.repositoryNote(workspace), []byte(name)))
}

// Origin returns the repository for which the user's SSH key and other forges' tokens may be used, in a
// workspace or a git folder: an address on each line, or GitHub's OWNER/NAME. It fails as Repository does.
func (s Grants) Origin(dir string) (string, error) {
	addresses, err := safefile.Read(s.Dirs.NoteFile("origin", dir), 64<<10)
	return string(addresses), err
}

// SetOrigin settles what Origin returns.
func (s Grants) SetOrigin(dir, addresses string) error {
	return errors.Join(s.Dirs.MakeState(), safefile.Replace(s.Dirs.NoteFile("origin", dir), []byte(addresses)))
}

// sendsFile holds a line for each grant.Send: its time in Unix nanoseconds, and its host.
func (s Grants) sendsFile() string { return filepath.Join(s.Dirs.State, "sends") }

func (s Grants) addSends(grants []grant.Grant) error {
	const kept = 1000
	unlock, err := s.Dirs.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	old, err := safefile.Read(s.sendsFile(), 1<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := slices.Collect(strings.Lines(string(old)))
	for _, g := range grants {
		lines = append(lines, fmt.Sprintf("%d %s\n", time.Now().UnixNano(), g.Value))
	}
	return safefile.Replace(s.sendsFile(), []byte(strings.Join(lines[max(0, len(lines)-kept):], "")))
}

// MaySend reports whether sending to a host was allowed after a run's start.
func (s Grants) MaySend(to host.Address, runStarted time.Time) bool {
	lines, _ := safefile.Read(s.sendsFile(), 1<<20) // what cannot be read allows nothing
	for line := range strings.Lines(string(lines)) {
		stamp, entry, _ := strings.Cut(line, " ")
		nanoseconds, _ := strconv.ParseInt(stamp, 10, 64)
		if pattern, err := host.ParsePattern(entry); err == nil && nanoseconds >= runStarted.UnixNano() && pattern.Match(to) {
			return true
		}
	}
	return false
}

// AddGrants stores grants where g's sessions read theirs.
func (g *Guard) AddGrants(ctx context.Context, grants ...grant.Grant) ([]grant.Grant, error) {
	if g.Service == nil {
		return Grants{Dirs: g.Dirs}.Add(ctx, grants...)
	}
	added, err := Grants{g.Service.Dirs, g.Service.Shared}.Add(ctx, grants...)
	if err == nil {
		g.Service.Refresh(ctx) // if this fails, the next one brings the entry
	}
	return added, err
}
