package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// ErrNotFound is the error for a run that the store does not have.
var ErrNotFound = errors.New("no such run")

// Runs are the runs of one user on this machine.
type Runs struct {
	Store *store.Store
	Dirs  config.Dirs
}

// List returns the runs that q selects, the one that started last first.
func (rs Runs) List(ctx context.Context, q store.RunQuery) (runs []Run, _ error) {
	ids, err := rs.Store.RunIDs(ctx, q)
	for _, id := range ids {
		if r, err := rs.read(ctx, id); err == nil {
			runs = append(runs, r)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return runs, err
}

// Get returns the one run whose ID starts with id. Unless it has ended, it lacks its changes: see [Runs.CatchUp].
func (rs Runs) Get(ctx context.Context, id string) (Run, error) {
	runs, err := rs.List(ctx, store.RunQuery{ID: id, Limit: 2})
	switch {
	case err != nil:
		return Run{}, err
	case len(runs) == 0 || id == "":
		return Run{}, fmt.Errorf("%w: %.80q", ErrNotFound, id)
	case len(runs) > 1:
		return Run{}, fmt.Errorf("%q is the start of several runs, such as %s and %s", id, runs[0].ID, runs[1].ID)
	}
	return runs[0], nil
}

// read takes the last entry if the run has ended, and else adds them all up.
func (rs Runs) read(ctx context.Context, id string) (r Run, _ error) {
	alive := isAlive(rs.Dirs, id) // first, since a run lets go only after its last entry
	for _, last := range []int{1, 0} {
		r = Run{}
		for entry, err := range rs.Store.Log(ctx, store.Query{Session: id, Exact: true, Tool: store.RunTool, All: true, Last: last}) {
			var news Run
			if err != nil {
				return r, err
			} else if entry.Event.Kind != store.RunKind || entry.Outcome != store.Allowed {
				continue
			} else if err := json.Unmarshal(entry.Memory, &news); err != nil {
				return r, fmt.Errorf("record %d, of %s, is damaged: %w", entry.ID, id, err)
			}
			if r.add(news); r.State == Ended {
				return r, nil
			}
		}
	}
	if r.ID == "" {
		return r, ErrNotFound
	} else if !alive {
		r.State = Killed
	}
	return r, nil
}

// add takes in a later entry. The first and the last are whole, and the others are as [Writer.Update] makes them.
func (r *Run) add(news Run) {
	if !news.Started.IsZero() {
		*r = news
		return
	}
	r.Until, r.Approved, r.Injected, r.Tokens, r.More = news.Until, news.Approved, news.Injected, news.Tokens, news.More
	r.Sessions, r.Hosts = append(r.Sessions, news.Sessions...), append(r.Hosts, news.Hosts...)
	r.Granted = append(r.Granted, news.Granted...)
	if news.Claimed != nil {
		r.Claimed = news.Claimed
	}
	if news.Pushes != nil {
		r.Pushes = news.Pushes
	}
	for _, refusal := range news.Refusals {
		if i := slices.IndexFunc(r.Refusals, refusal.isSame); i >= 0 {
			r.Refusals[i] = refusal
		} else {
			r.Refusals = append(r.Refusals, refusal)
		}
	}
	r.Refusals = slices.DeleteFunc(r.Refusals, func(refusal Refusal) bool { return refusal.Count == 0 })
}

func (f Refusal) isSame(other Refusal) bool {
	return f.Rule == other.Rule && f.Target == other.Target && f.Remedy == other.Remedy
}

// lifeLock is held by a run's supervisor, so the kernel says whether that is still there.
func lifeLock(dirs config.Dirs, id string, options ...flock.Option) *flock.Flock {
	return flock.New(filepath.Join(dirs.State, "running", filepath.Base(id)), options...)
}

func isAlive(dirs config.Dirs, id string) bool {
	lock := lifeLock(dirs, id, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if free {
		os.Remove(lock.Path())
	}
	return err == nil && !free
}

// Folder returns the real path of a run's workspace, which the record holds only redacted.
func (r Run) Folder() string { return store.RealPath(r.Workspace, "", true) }

// Copies returns what undo keeps of r.
func (rs Runs) Copies(r Run) undo.Run {
	return undo.Run{StateDir: rs.Dirs.State, Workspace: r.Folder(), ID: r.ID}
}

// Undo brings the workspace back to its state before r, which also takes back all that came later.
// With paths, spelled as in [Run.Files] or by [Runs.Diff], it does so only for those.
func (rs Runs) Undo(r Run, dryRun bool, paths ...string) (undo.Result, error) {
	copies := rs.Copies(r)
	point, err := copies.Point()
	if err == nil {
		paths, err = rs.realPaths(copies, paths)
	}
	if err != nil {
		return undo.Result{}, err
	}
	return undo.Restore(copies.StateDir, copies.Workspace, point, dryRun, paths...)
}
