package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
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

// String names the file of the lasting entries, for messages.
func (s Grants) String() string {
	if s.Shared == nil {
		return s.Dirs.AllowedFile()
	}
	return sharedAllowedName
}

// List returns the lasting entries.
func (s Grants) List(ctx context.Context) ([]grant.Grant, error) {
	if s.Shared == nil {
		return s.Dirs.Allowed()
	}
	content, err := s.Shared.Allowed(ctx)
	if err != nil {
		return nil, err
	}
	return config.ParseAllowed(sharedAllowedName, []byte(content))
}

// Add stores grants of one kind, all or none, and returns those that are new.
func (s Grants) Add(ctx context.Context, grants ...grant.Grant) (added []grant.Grant, _ error) {
	switch {
	case len(grants) == 0:
		return nil, nil
	case grants[0].Kind == grant.Send:
		return grants, s.addSends(grants)
	case grants[0].Kind == grant.Repository:
		return grants, errors.Join(s.SetRepository(grants[0].Path, grants[0].Value), s.SetOrigin(grants[0].Path, grants[0].Value))
	}
	err := s.edit(ctx, func(all []grant.Grant) ([]grant.Grant, error) {
		added = nil
		for _, g := range grants {
			if !slices.Contains(all, g) {
				all, added = append(all, g), append(added, g)
			}
		}
		return all, nil
	})
	return added, err
}

// Remove takes lasting entries back, all or none.
func (s Grants) Remove(ctx context.Context, grants ...grant.Grant) error {
	return s.edit(ctx, func(all []grant.Grant) ([]grant.Grant, error) {
		for _, g := range grants {
			if !slices.Contains(all, g) {
				return nil, fmt.Errorf("%v is not in %s", g, s)
			}
		}
		return slices.DeleteFunc(all, func(g grant.Grant) bool { return slices.Contains(grants, g) }), nil
	})
}

func (s Grants) edit(ctx context.Context, edit func([]grant.Grant) ([]grant.Grant, error)) error {
	if s.Shared == nil {
		return s.Dirs.EditAllowed(edit)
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
