package history

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// Servers reaches an origin over HTTP. A command can forge a tracking ref, so a fetched commit counts
// only once origin itself has confirmed it.
type Servers interface {
	// Name returns the name that Fetching, Pushing and Writing are given for a remote's URL. It returns ""
	// if some traffic can reach that server without those calls.
	Name(url string) string
	// Get returns the first n bytes at a URL.
	Get(url string, n int64) ([]byte, error)
}

// ErrPrivate is the error of Servers.Get for a repository that the command may not read.
var ErrPrivate = errors.New("the repository is private")

// UseServers must be called before the command starts, or not at all.
func (h *History) UseServers(s Servers) { h.network = s }

// writingPrefix starts the name of a marker file: a run may have written to origin in a way that the
// proxy could not inspect. The file is locked until that run ends, and removed once origin's tip has
// been logged after that.
const writingPrefix = "writing-"

// server is what the command has done at one server.
type server struct {
	// lastAsk is the last query before the first uninspected write. After it, closed is set.
	lastAsk    sync.Once
	closed     atomic.Bool
	beforePush sync.Once
}

// at returns a server, and the repositories whose origin is there.
func (h *History) at(name string) (s *server, repositories []*repository) {
	for _, r := range h.begun() {
		if r.serverName() == name {
			repositories = append(repositories, r)
		}
	}
	return h.server(name), repositories
}

func (h *History) server(name string) *server {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.servers[name] == nil {
		h.servers[name] = new(server)
	}
	return h.servers[name]
}

// Fetching records that the command reads a repository at a server. At the start of a fetch, origin is
// asked for its tip at once, since a later tip may never have been fetched.
func (h *History) Fetching(server string, start bool) {
	_, repositories := h.at(server)
	for _, r := range repositories {
		if r.stale.Store(true); start && !r.queued.Swap(true) {
			h.asking.Go(func() {
				r.askIfStale()
				r.queued.Store(false)
			})
		}
	}
}

// Pushing must return nil before the command's push of tips is sent to a server.
func (h *History) Pushing(server string, tips []gitobject.ID) error {
	s, repositories := h.at(server)
	// Log origin's tip first, or the commits that the push builds on would count as the run's.
	s.beforePush.Do(func() { ask(repositories) })
	var errs []error
	for _, r := range h.begun() { // all of them, since origin may be pointed at this server later
		errs = append(errs, r.locked(func() error { return appendLog(r.file(logFile), pushed, tips) }))
	}
	return errors.Join(errs...)
}

// Writing must return nil before the command sends a server anything else that
// could move a branch, such as the content of a tunnel.
func (h *History) Writing(server string) error {
	s, repositories := h.at(server)
	s.close(repositories)
	var errs []error
	for _, r := range h.begun() {
		if r.originChanged || slices.Contains(repositories, r) {
			errs = append(errs, r.markWriting())
		}
	}
	return errors.Join(errs...)
}

func (s *server) close(repositories []*repository) {
	s.lastAsk.Do(func() {
		ask(repositories)
		s.closed.Store(true)
	})
}

func ask(repositories []*repository) {
	var asked sync.WaitGroup
	for _, r := range repositories {
		asked.Go(func() {
			r.stale.Store(true)
			r.askIfStale()
		})
	}
	asked.Wait()
}

func (r *repository) serverName() string {
	if r.url == "" || r.h.network == nil {
		return ""
	}
	return r.h.network.Name(r.url)
}

func (r *repository) markWriting() error {
	r.asking.Lock()
	defer r.asking.Unlock()
	if r.writing != nil || r.private {
		return nil
	}
	lock := flock.New(r.file(writingPrefix + rand.Text()))
	return r.locked(func() error {
		_, ended, err := r.writers()
		if err := errors.Join(err, lock.Lock()); err != nil {
			return err
		}
		r.writing = lock
		return removeAll(ended) // the new marker replaces them
	})
}

// askIfStale logs origin's tip, if it may have changed. After a failure, origin's new commits just do not count.
func (r *repository) askIfStale() {
	r.asking.Lock()
	defer r.asking.Unlock()
	name := r.serverName()
	if name == "" {
		r.askFolder()
		return
	}
	s := r.h.server(name)
	if !r.stale.Swap(false) || s.closed.Load() {
		return
	}
	if tip, err := r.askServer(); err == nil && !s.closed.Load() { // no write began while waiting for the answer
		r.logAnswer(tip, []gitobject.ID{tip})
	}
}

func (r *repository) askServer() (gitobject.ID, error) {
	start, err := r.h.network.Get(strings.TrimSuffix(r.url, "/")+"/info/refs?service=git-upload-pack", 256)
	if r.private = errors.Is(err, ErrPrivate); err != nil {
		return "", err
	}
	return gitobject.AdvertisedHead(start)
}

func (r *repository) logAnswer(tip gitobject.ID, ids []gitobject.ID) {
	if tip != r.answer && r.locked(func() error { return r.logRemote(ids) }) == nil {
		r.answer = tip
	}
}

// askFolder reads an origin on this machine.
func (r *repository) askFolder() {
	dir := r.originFolder()
	if dir == "" {
		return
	}
	origin := r.h.open(dir)
	defer origin.Close()
	refs, refsErr := origin.Refs()
	head, headErr := origin.Head(dir)
	if tip := resolve(refs, head); tip != "" && tip != r.answer && errors.Join(refsErr, headErr) == nil {
		r.logAnswer(tip, ancestors(origin, []gitobject.ID{tip}, r.tips)) // it may have moved on since the fetch
	}
}

// originFolder returns origin's git folder, if that is local and out of every command's reach.
func (r *repository) originFolder() string {
	path := strings.TrimPrefix(r.url, "file://")
	if before, _, hasColon := strings.Cut(path, ":"); r.h.options.Trusts == nil || path == "" || hasColon && !strings.Contains(before, "/") {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(topOf(r.commonDir), path)
	}
	for _, dir := range []string{filepath.Join(path, ".git"), path, filepath.Join(path+".git", ".git"), path + ".git"} {
		if head := filepath.Join(dir, "HEAD"); filepath.IsAbs(dir) && exists(head) {
			if !r.h.options.Trusts(head) || exists(filepath.Join(r.h.repositoryDir(safefile.Resolve(dir)), lockFile)) {
				return "" // a run has used it, from a linked worktree or a subfolder
			}
			return dir
		}
	}
	return ""
}

// askAtEnd logs origin's tip at the end of a run, to cover what was fetched or written uninspected.
func (r *repository) askAtEnd() {
	r.asking.Lock()
	defer r.asking.Unlock()
	if r.serverName() == "" {
		r.askFolder()
	}
	if r.writing == nil || r.writing.Unlock() != nil || r.originChanged {
		return
	}
	if tip, err := r.askServer(); err == nil {
		_ = r.locked(func() error { return r.logRemote([]gitobject.ID{tip}) }) // on failure the file stays
	}
}

// logRemote logs origin's tips. The caller holds the repository's lock.
func (r *repository) logRemote(ids []gitobject.ID) error {
	if len(ids) == 0 {
		return nil
	}
	count, ended, err := r.writers()
	m := remote
	if count > 0 || err != nil {
		m = unsure
	}
	if err := errors.Join(err, appendLog(r.file(logFile), m, ids)); err != nil {
		return err
	}
	return removeAll(ended)
}

// writers counts the marker files (see writingPrefix), and returns those whose runs have ended.
func (r *repository) writers() (count int, ended []string, _ error) {
	entries, err := os.ReadDir(r.dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), writingPrefix) {
			continue
		}
		count++
		lock := flock.New(r.file(e.Name()))
		if free, _ := lock.TryLock(); free && lock.Unlock() == nil {
			ended = append(ended, lock.Path())
		}
	}
	return count, ended, err
}

func removeAll(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
