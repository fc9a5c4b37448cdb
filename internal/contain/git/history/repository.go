package history

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// The files in a repository's folder of the state.
const (
	logFile    = "log"
	stateFile  = "state.json"
	openFile   = "open"   // exists from a run's Begin until all that it did is logged
	activeFile = "active" // each run holds a shared lock
	lockFile   = "lock"   // held while the others change
)

// state is how a repository stood when Cordon last looked.
type state struct {
	Identity string
	Tips     map[string]gitobject.ID
	// Seen is origin as it was then, and Trusted as the user last set it.
	Seen, Trusted origin
}

// repository is one run's view of a repository.
type repository struct {
	h         *History
	commonDir string
	dir       string // in the state folder
	objects   *gitobject.Repository
	active    *flock.Flock

	// These are set by begin, if it succeeds.
	began     bool
	tips      map[string]gitobject.ID
	checkouts map[string]checkout
	// url is origin's, or "" if a run has changed it from the user's.
	url           string
	originChanged bool

	searching sync.Mutex
	search    *search

	asking sync.Mutex
	// stale is set if the command has fetched since origin was last asked, and
	// queued while a goroutine waits to ask.
	stale, queued atomic.Bool
	answer        gitobject.ID // the last from origin
	private       bool         // its last answer was ErrPrivate
	writing       *flock.Flock
}

func (h *History) repositoryDir(commonDir string) string {
	return filepath.Join(h.dir, "repository-"+digest(commonDir)[:32])
}

func newRepository(h *History, commonDir string) *repository {
	dir := h.repositoryDir(commonDir)
	return &repository{h: h, commonDir: commonDir, dir: dir, objects: h.open(commonDir), active: flock.New(filepath.Join(dir, activeFile))}
}

func (r *repository) file(name string) string { return filepath.Join(r.dir, name) }

// locked runs f while no other run changes the repository's files.
func (r *repository) locked(f func() error) error {
	lock := flock.New(r.file(lockFile))
	if err := errors.Join(os.MkdirAll(r.dir, 0o700), lock.Lock()); err != nil {
		return err
	}
	return errors.Join(f(), lock.Unlock())
}

func (r *repository) begin() error {
	return r.locked(func() error {
		before, readErr := readState(r.dir)
		byUser := readErr == nil && !exists(r.file(openFile))
		if err := errors.Join(touch(r.file(openFile)), r.active.RLock()); err != nil {
			return err
		}
		stored, identity := before, statOf(r.commonDir).identity()
		if identity != before.Identity || before.Tips == nil {
			placed, err := r.placedByUser(identity, &before)
			if byUser = byUser && placed; err != nil {
				return err
			}
		}
		now, err := takeSnapshot(r.objects)
		if err != nil {
			return err
		}
		after := state{identity, now.tips, now.origin, before.Trusted}
		if byUser {
			after.Trusted = before.withUserChanges(now.origin)
			err = r.logUser(before, now, after.Trusted)
		} else {
			err = r.logAgent(before, now, nil)
		}
		if err != nil {
			return err
		}
		r.began, r.tips, r.checkouts, r.search = true, now.tips, now.checkouts, newSearch(r.objects)
		if r.originChanged = now.URL != after.Trusted.URL; !r.originChanged {
			r.url = now.url
		}
		return r.writeState(stored, after)
	})
}

// withUserChanges returns the trusted origin, updated with what the user has changed since it was last
// seen. A change that a run made earlier stays untrusted.
func (s state) withUserChanges(now origin) origin {
	pick := func(now, seen, trusted string) string {
		if now != seen {
			return now
		}
		return trusted
	}
	return origin{pick(now.URL, s.Seen.URL, s.Trusted.URL), pick(now.Refspecs, s.Seen.Refspecs, s.Trusted.Refspecs), pick(now.Head, s.Seen.Head, s.Trusted.Head)}
}

// placedByUser reports whether the user put a repository at this path, where Cordon last saw none or
// another. If the repository was moved here, its log is copied.
func (r *repository) placedByUser(identity string, before *state) (byUser bool, err error) {
	note := filepath.Join(r.h.dir, "folder-"+identity)
	name, err := safefile.Read(note, 1<<10)
	if from := filepath.Join(r.h.dir, string(name)); err != nil || statOf(r.commonDir).born == 0 { // inode numbers alone are reused
		byUser = !madeInRun(r.h.dir, r.commonDir)
	} else if from != r.dir {
		old, stateErr := readState(from)
		log, logErr := safefile.Read(filepath.Join(from, logFile), maxStateFile)
		if errors.Join(stateErr, ignoreAbsent(logErr)) == nil {
			if err := appendFile(r.file(logFile), log, true); err != nil {
				return false, err
			}
			byUser, *before = old.Identity == identity && !exists(filepath.Join(from, openFile)), old
		}
	}
	return byUser, os.WriteFile(note, []byte(filepath.Base(r.dir)), 0o600)
}

func (r *repository) logUser(before state, now snapshot, trusted origin) error {
	if now.URL == trusted.URL && now.Refspecs == trusted.Refspecs {
		branch := now.defaultBranch(trusted.Head)
		if err := r.logRemote(now.moved(before.Tips, func(name string) bool { return name == branch })); err != nil {
			return err
		}
	}
	return appendLog(r.file(logFile), user, now.moved(before.Tips, isLocal))
}

// logAgent logs what a run may have done. checkouts is how those stood before it, if that is known.
func (r *repository) logAgent(before state, now snapshot, checkouts map[string]checkout) error {
	buildsOn := func(name string) bool { return isLocal(name) || strings.HasPrefix(name, indirectTip) }
	// Log the ancestors too: once the user amends a tip, git may delete it.
	ids := ancestors(r.objects, now.moved(before.Tips, buildsOn), before.Tips)
	ids = append(ids, now.moved(before.Tips, func(name string) bool { return !buildsOn(name) })...)
	return errors.Join(appendLog(r.file(logFile), agent, ids), appendLog(r.file(logFile), staged, r.stagedBetween(checkouts, now.checkouts)))
}

func (r *repository) close() error {
	r.askAtEnd()
	err := r.locked(func() error {
		before, _ := readState(r.dir) // without one, every tip is logged
		if err := r.active.Unlock(); err != nil || !r.began {
			return err
		}
		current := r.h.open(r.commonDir) // r.objects keeps the config that it first read
		now, err := takeSnapshot(current)
		if err := errors.Join(err, current.Close()); err != nil {
			return err
		}
		if err := r.logAgent(before, now, r.checkouts); err != nil {
			return err
		}
		if err := r.writeState(before, state{statOf(r.commonDir).identity(), now.tips, now.origin, before.Trusted}); err != nil {
			return err
		}
		if last, err := r.active.TryLock(); !last {
			return err
		}
		return errors.Join(os.Remove(r.file(openFile)), r.active.Unlock())
	})
	return errors.Join(err, r.objects.Close())
}

func readState(dir string) (s state, _ error) {
	data, err := safefile.Read(filepath.Join(dir, stateFile), maxStateFile)
	if err != nil {
		return state{}, ignoreAbsent(err)
	}
	if err := json.Unmarshal(data, &s); err != nil {
		return state{}, err
	}
	return s, nil
}

// writeState does not sync: if the state is lost, fewer commits count as the user's, which is safe.
func (r *repository) writeState(before, after state) error {
	if before.Identity == after.Identity && before.Seen == after.Seen && before.Trusted == after.Trusted && maps.Equal(before.Tips, after.Tips) {
		return nil
	}
	data, err := json.Marshal(after)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.file(stateFile+".new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(r.file(stateFile+".new"), r.file(stateFile))
}

func (r *repository) had(rel string, v Version) (had bool) {
	r.withSearch(func(s *search) {
		q, ok := s.newQuery(rel, v)
		had = ok && r.update(s) && q.found()
	})
	return had
}

func (r *repository) candidates(rel string) (contents [][]byte) {
	r.withSearch(func(s *search) {
		if r.update(s) {
			contents = s.files(rel)
		}
	})
	return contents
}

func (r *repository) withSearch(f func(*search)) {
	if r == nil || !r.began {
		return
	}
	r.searching.Lock()
	defer r.searching.Unlock()
	f(r.search)
}

// update asks origin before any search, since one that fails goes through all of history.
func (r *repository) update(s *search) bool {
	r.askIfStale()
	return s.load(r.file(logFile)) == nil
}
