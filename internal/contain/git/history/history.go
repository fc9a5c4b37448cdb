// Package history answers the question behind protected files: did the user
// already have this content at this path?
//
// The user had what they accepted, what their local branches and stashes held when a run began, and
// what is on origin's default branch, each with its history. Since a contained command can write
// nearly all of .git, Cordon keeps its own log of who moved each ref, and trusts only objects that it
// reaches, by checked hashes, from a tip in that log. Changes made outside a run count as the user's.
package history

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// Kind is what stands at a path.
type Kind int

// The kinds. Their numbers are stored.
const (
	Absent Kind = iota
	File
	Executable
	Symlink
)

// A Version is one state of a path. The Content of a Symlink is its target.
type Version struct {
	Kind    Kind
	Content []byte
}

// Equal reports whether v and other are the same.
func (v Version) Equal(other Version) bool {
	return v.Kind == other.Kind && bytes.Equal(v.Content, other.Content)
}

// Options is what a History needs from outside. Remember needs only StateDir.
type Options struct {
	StateDir string
	// Git returns the path of a git that is safe to run outside, or "".
	Git func() string
	// Scratch is a folder that no contained command can write. The default is in StateDir.
	Scratch string
	// Protects, if set, picks the paths to record when a run has staged too many to record all.
	Protects func(rel string) bool
	// Trusts, if set, reports whether a path is out of every contained command's reach. An origin at such
	// a path is asked for its default branch.
	Trusts func(path string) bool
}

// History serves one run. It is safe for concurrent use, also from a confined thread.
type History struct {
	options Options
	dir     string
	network Servers // may be nil

	mu           sync.Mutex
	repositories map[string]*repository // by common folder
	servers      map[string]*server
	trees        []*activeRun
	errs         []error
	asking       sync.WaitGroup
}

// New does no I/O.
func New(o Options) *History {
	h := &History{options: o, dir: filepath.Join(o.StateDir, "history"), repositories: map[string]*repository{}, servers: map[string]*server{}}
	if o.Git != nil {
		h.options.Git = sync.OnceValue(o.Git)
	}
	if o.Scratch == "" {
		h.options.Scratch = h.dir
	}
	return h
}

// Enter records that a command can write in workspace from now until Close, so that a repository which
// it makes there is not later taken for the user's. Close reports its errors.
func (h *History) Enter(workspace string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.errs = append(h.errs, h.enter(workspace))
}

func (h *History) enter(tree string) error {
	if slices.ContainsFunc(h.trees, func(p *activeRun) bool { return safefile.Within(tree, p.tree) }) {
		return nil
	}
	p, err := enter(h.dir, tree)
	if err == nil {
		h.trees = append(h.trees, p)
	}
	return err
}

// Begin records a repository's tips, including those of all its checkouts. Call it before the
// command's first change to any file; further calls do nothing. Close reports its errors.
func (h *History) Begin(commonDir string) {
	unconfined(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.repositories[commonDir] != nil {
			return
		}
		r := newRepository(h, commonDir)
		h.repositories[commonDir] = r
		if err := errors.Join(r.begin(), h.enter(commonDir)); err != nil {
			h.errs = append(h.errs, fmt.Errorf("noting the branches of %s: %w", commonDir, err))
		}
	})
}

// Had reports whether the user had v at rel, a slash-separated path from the checkout's top. It is
// false unless that can be proved. Without Begin, it knows only what Remember was told. Absent counts
// if one of the user's commits lacks the path.
func (h *History) Had(commonDir, rel string, v Version) (had bool) {
	unconfined(func() {
		note := h.markerOf(commonDir, rel, v)
		if _, err := os.Lstat(note); err == nil {
			had = true
			return
		}
		if had = h.repository(commonDir).had(rel, v); had {
			_ = touch(note) // so that it outlasts its commit, which a rebase may replace
		}
	})
	return had
}

// Candidates returns recent contents of the file at rel. Only Had tells which are the user's.
func (h *History) Candidates(commonDir, rel string) (contents [][]byte) {
	unconfined(func() { contents = h.repository(commonDir).candidates(rel) })
	return contents
}

func (h *History) repository(commonDir string) *repository {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.repositories[commonDir]
}

// Remember records for good that the user had v: it was in their working tree, or they accepted it. It
// needs no Begin, and commonDir may be any folder.
func (h *History) Remember(commonDir, rel string, v Version) (err error) {
	unconfined(func() { err = touch(h.markerOf(commonDir, rel, v)) })
	return err
}

func (h *History) markerOf(commonDir, rel string, v Version) string {
	if v.Kind == Absent {
		v.Content = nil
	}
	return filepath.Join(h.dir, "versions", digest(commonDir, rel, fmt.Sprint(int(v.Kind)), string(v.Content)))
}

// Close records the tips at the end of the run. Call it once nothing contained is running.
func (h *History) Close() error {
	h.asking.Wait()
	var errs []error
	for _, r := range h.begun() {
		if err := r.close(); err != nil {
			errs = append(errs, fmt.Errorf("noting the branches of %s: %w", r.commonDir, err))
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.trees {
		errs = append(errs, p.leave())
	}
	errs = append(errs, h.errs...)
	clear(h.repositories)
	h.trees, h.errs = nil, nil
	return errors.Join(errs...)
}

func (h *History) begun() []*repository {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.repositories))
}

func (h *History) open(commonDir string) *gitobject.Repository {
	return gitobject.Open(commonDir, gitobject.Options{Git: h.options.Git, Scratch: h.options.Scratch})
}

// unconfined runs f on another goroutine, and so not on a thread that the caller has locked.
func unconfined(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

func digest(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil))
}

func touch(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
