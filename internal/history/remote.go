package history

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/gitobject"
	"github.com/cordon/cordon/internal/safefile"
)

// Remotes reaches the repositories that origin may name. A command can forge a
// tracking ref, so what it fetches counts only once origin itself has said so.
type Remotes interface {
	// Trusts reports whether no contained command has had a say in a local path.
	Trusts(path string) bool
	// Server names the server of a URL as the calls to Fetching, Pushing and
	// Writing do. It returns "" unless they are made for all that reaches it.
	Server(url string) string
	// Head asks a URL's server for the tip of its default branch.
	Head(url string) (gitobject.ID, error)
}

// writingPrefix starts the name of a file that says that a run may have written
// to origin unseen. It is locked until that run ends, and removed once origin's
// tip has been logged after that.
const writingPrefix = "writing-"

// server is what the command has done at one server.
type server struct {
	// lastAsk is the one before the first write, after which closed is set.
	lastAsk sync.Once
	closed  atomic.Bool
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

// Fetching is told that the command reads a repository at a server. At the
// start of a fetch origin is asked at once, since the tip that it gives later
// may be one that was never fetched.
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
	s.close(repositories)
	var errs []error
	for _, r := range h.begun() { // also where origin is elsewhere for now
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
	for _, r := range repositories {
		errs = append(errs, r.noteWriting())
	}
	return errors.Join(errs...)
}

func (s *server) close(repositories []*repository) {
	s.lastAsk.Do(func() {
		var asked sync.WaitGroup
		for _, r := range repositories {
			asked.Go(func() {
				r.stale.Store(true)
				r.askIfStale()
			})
		}
		asked.Wait()
		s.closed.Store(true)
	})
}

func (r *repository) serverName() string {
	if r.url == "" || r.h.options.Remotes == nil {
		return ""
	}
	return r.h.options.Remotes.Server(r.url)
}

func (r *repository) noteWriting() error {
	r.asking.Lock()
	defer r.asking.Unlock()
	if r.writing != nil || r.answer == "" { // a server that does not answer cannot end the doubt
		return nil
	}
	lock := flock.New(r.file(writingPrefix + rand.Text()))
	err := r.locked(lock.Lock)
	if err == nil {
		r.writing = lock
	}
	return err
}

// askIfStale logs origin's tip, if there is a reason to ask. A failure only leaves doubt.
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
	if tip, err := r.h.options.Remotes.Head(r.url); err == nil && !s.closed.Load() { // no write has overtaken the answer
		r.logAnswer(tip, []gitobject.ID{tip})
	}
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
	if before, _, hasColon := strings.Cut(path, ":"); r.h.options.Remotes == nil || path == "" || hasColon && !strings.Contains(before, "/") {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(topOf(r.commonDir), path)
	}
	for _, dir := range []string{filepath.Join(path, ".git"), path, filepath.Join(path+".git", ".git"), path + ".git"} {
		if head := filepath.Join(dir, "HEAD"); filepath.IsAbs(dir) && exists(head) {
			if !r.h.options.Remotes.Trusts(head) || exists(filepath.Join(r.h.repositoryDir(safefile.Resolve(dir)), lockFile)) {
				return "" // the latter has been written from a linked worktree or a subfolder
			}
			return dir
		}
	}
	return ""
}

// askAtEnd learns what a fetch brought, or how far an unseen write may have gone.
func (r *repository) askAtEnd() {
	r.asking.Lock()
	defer r.asking.Unlock()
	if r.serverName() == "" {
		r.askFolder()
	}
	if r.writing == nil || r.writing.Unlock() != nil {
		return
	}
	if tip, err := r.h.options.Remotes.Head(r.url); err == nil {
		_ = r.locked(func() error { return r.logRemote([]gitobject.ID{tip}) }) // on failure the file stays
	}
}

// logRemote logs origin's tips. The caller holds the repository's lock.
func (r *repository) logRemote(ids []gitobject.ID) error {
	entries, err := os.ReadDir(r.dir)
	if err != nil || len(ids) == 0 {
		return err
	}
	m, ended := remote, []string{}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), writingPrefix) {
			continue
		}
		m = unsure
		lock := flock.New(r.file(e.Name()))
		if free, _ := lock.TryLock(); free && lock.Unlock() == nil {
			ended = append(ended, lock.Path())
		}
	}
	err = appendLog(r.file(logFile), m, ids)
	for i := 0; err == nil && i < len(ended); i++ {
		err = os.Remove(ended[i])
	}
	return err
}
