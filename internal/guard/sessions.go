package guard

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

type session struct {
	id string // as it is stored

	// These belong to Guard.mu.
	users    int
	waiting  int
	lastUsed time.Time

	mu        sync.Mutex
	workspace string
	forgotten bool          // retention or an erasure took its earlier records, and the user has not been told
	blank     bool          // the store had nothing of it, and so none of the user's secrets
	files     []config.File // what policy was built from
	policy    *cordon.Policy
	firewall  *cordon.Firewall // its own, since workspaces differ in policy
	handle    *cordon.Session
}

// maxSessions is how many idle sessions stay in memory, however short their idleness.
const maxSessions = 20_000

func (g *Guard) acquire(name string) *session {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sessions == nil {
		g.sessions = map[string]*session{}
	}
	s := g.sessions[name]
	if s == nil {
		if len(g.sessions) >= maxSessions {
			maps.DeleteFunc(g.sessions, func(_ string, s *session) bool { return s.users == 0 })
		}
		s = &session{id: g.storedID(name)}
		g.sessions[name] = s
	}
	s.users++
	return s
}

func (g *Guard) release(s *session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
}

// Evict frees the sessions that nobody has used since before. They resume from
// the store when they are next needed.
func (g *Guard) Evict(before time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.sessions, func(_ string, s *session) bool { return s.users == 0 && s.lastUsed.Before(before) })
}

// Load returns the number of sessions in memory and of calls that wait for approval.
func (g *Guard) Load() (sessions, waiting int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.sessions), g.waiting
}

func (g *Guard) open(ctx context.Context, s *session, req Request) (err error) {
	stored, err := g.Store.Join(ctx, req.Session, req.Workspace, req.Client)
	if err != nil {
		return err
	}
	s.workspace, s.forgotten, s.blank = store.RealPath(stored.Workspace, req.Workspace, g.onThisMachine(req)), stored.Forgotten, stored.IsEmpty()
	s.files, s.policy = nil, cordon.DefaultPolicy()
	if s.firewall, err = cordon.New(cordon.Options{Policy: s.policy, Store: stampingStore{g.Store, g}, Key: g.Key}); err != nil {
		return err
	}
	options := cordon.SessionOptions{ID: req.Session, Workspace: s.workspace, Home: req.Home, Protected: req.Protected}
	if g.onThisMachine(req) {
		options.IsRegistry = g.IsRegistry
		if g.Adjust == nil && filepath.IsAbs(req.Home) { // under a supervisor, the request's paths are not to be trusted
			options.GitAliases = gitsettings.Load(s.workspace, req.Home, os.Environ()).Aliases()
		}
		if options.Protected, err = ProtectedHere(g.Dirs, req.Protected); err != nil {
			return err
		}
	}
	if g.Adjust != nil {
		g.Adjust(&options)
	}
	s.handle = s.firewall.Session(options)
	return nil
}

// ProtectedHere adds to paths the files of this machine that keep the guard running.
func ProtectedHere(dirs config.Dirs, paths []string) ([]string, error) {
	self, err := os.Executable()
	return withLinkTargets(slices.Concat(paths, dirs.InstalledIn(), dirs.OwnFiles(), []string{self})), err
}

// withLinkTargets adds the real place of each path that leads through a link,
// as settings kept in a repository of dotfiles do.
func withLinkTargets(paths []string) []string {
	for _, path := range paths {
		if real, err := filepath.EvalSymlinks(path); err == nil {
			paths = append(paths, real)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// onThisMachine reports whether the paths of a request mean this machine's files.
func (g *Guard) onThisMachine(req Request) bool {
	return g.Service == nil || req.Client == store.LocalClient
}
