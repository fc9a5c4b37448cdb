package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/redact"
	"github.com/cordon/cordon/internal/store"
)

// Guard is the Handler for all of a user's sessions. It keeps in memory only
// what it can rebuild from Store, and follows the policy files as they change.
type Guard struct {
	Dirs       config.Dirs
	Store      *store.Store
	Key        []byte
	IsRegistry func(host string) bool
	// Adjust, if set, has the last word on each session's options.
	Adjust func(*cordon.SessionOptions)
	// Observe, if set, is told of each decision.
	Observe func(*cordon.Session, event.Decision)
	// Service, if set, makes this a server's Guard. It takes its policy from there,
	// and opens no file that a request names.
	Service *Service

	mu        sync.Mutex
	sessions  map[string]*session
	hooked    hookedCalls
	waiting   int            // calls, for approval
	waitingOf map[string]int // the same, by client
	deciding  atomic.Int64   // requests
	draining  atomic.Bool
	// built is the policy that was built last, which the next session most likely has too.
	built atomic.Pointer[builtPolicy]
}

type builtPolicy struct {
	files  []config.File
	policy *cordon.Policy
}

type session struct {
	id string // as it is stored

	// These belong to Guard.mu.
	users    int
	waiting  int
	lastUsed time.Time

	mu        sync.Mutex
	workspace string
	forgotten bool          // retention took its earlier records, and the user has not been told
	files     []config.File // what policy was built from
	policy    *cordon.Policy
	firewall  *cordon.Firewall // its own, since workspaces differ in policy
	handle    *cordon.Session
}

// longestDecision ends the wait for a database that has gone silent.
const longestDecision = 2 * time.Minute

// Inspect implements Handler. What it cannot decide, it logs as undecided.
func (g *Guard) Inspect(ctx context.Context, req Request) (Reply, error) {
	if req.Session == "" || g.Service == nil && !filepath.IsAbs(req.Workspace) || len(req.Events) == 0 {
		return Reply{}, errors.New("a request needs a session, an absolute workspace and an event")
	}
	if err := store.CheckName("a session's ID", req.Session); err != nil {
		return Reply{}, err
	}
	s := g.acquire(req.Session)
	defer g.release(s)
	req = g.withStoredIDs(s, req)
	// The model reads a result whether or not the caller stays for the decision.
	deciding, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestDecision)
	defer cancel()
	reply, err := g.decide(deciding, s, req)
	if err == nil {
		err = g.awaitApprovals(ctx, s, req, reply.Decisions)
	}
	if err == nil && !req.Deadline.IsZero() && time.Now().After(req.Deadline) {
		err = errors.New("the decision came after the hook's deadline")
	}
	if err != nil {
		return Reply{}, errors.New(g.logUndecided(ctx, req, event.Deny, err.Error()))
	}
	return reply, nil
}

func (g *Guard) decide(ctx context.Context, s *session, req Request) (reply Reply, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	g.deciding.Add(1)
	defer g.deciding.Add(-1)
	defer recoverAs(&err)
	if s.handle == nil {
		if err := g.open(ctx, s, req); err != nil {
			return Reply{}, err
		}
	}
	// Under a supervisor, the command holds no secrets and its paths are not to be trusted.
	if req.Events[0].Kind == event.SessionStart && g.Adjust == nil && g.Service == nil {
		addOwnSecrets(s.handle, req, s.workspace)
	}
	if reply.Notices, err = g.mindForgetting(ctx, s, req); err != nil {
		return Reply{}, err
	}
	broken := g.reload(s, req)
	for _, e := range req.Events {
		// A broken policy stops calls. Text is still recorded, under the last
		// good policy, so that its origin is known once the file is mended.
		if broken != nil && (e.Kind == event.ToolCall || e.Kind == event.ManifestSeen) {
			return Reply{}, broken
		}
		d, err := g.inspect(ctx, s, req, e)
		if err != nil {
			return Reply{}, err
		}
		if g.Observe != nil {
			g.Observe(s.handle, d)
		}
		reply.Decisions = append(reply.Decisions, g.mindGap(ctx, s, req, e, d))
	}
	switch kind := req.Events[0].Kind; {
	case broken != nil && (kind == event.SessionStart || kind == event.UserPrompt):
		reply.Notices = append(reply.Notices, g.redact(broken.Error())+". Every tool call is stopped until that is mended.")
	case kind == event.SessionStart:
		reply.Notices = append(reply.Notices, s.policy.Ignored()...)
	}
	return reply, nil
}

func (g *Guard) open(ctx context.Context, s *session, req Request) (err error) {
	stored, err := g.Store.Join(ctx, req.Session, req.Workspace, req.Client)
	if err != nil {
		return err
	}
	s.workspace, s.forgotten = stored.Workspace, stored.Forgotten
	s.files, s.policy = nil, cordon.DefaultPolicy()
	if s.firewall, err = cordon.New(cordon.Options{Policy: s.policy, Store: g.Store, Key: g.Key}); err != nil {
		return err
	}
	options := cordon.SessionOptions{ID: req.Session, Workspace: s.workspace, Home: req.Home, Protected: req.Protected}
	if g.onThisMachine(req) {
		options.IsRegistry = g.IsRegistry
		if options.Protected, err = protectedHere(g.Dirs, req.Protected); err != nil {
			return err
		}
	}
	if g.Adjust != nil {
		g.Adjust(&options)
	}
	s.handle = s.firewall.Session(options)
	return nil
}

// protectedHere adds to paths the files of this machine that keep the guard running.
func protectedHere(dirs config.Dirs, paths []string) ([]string, error) {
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

// reload compares contents, since two edits can share a size and a timestamp.
func (g *Guard) reload(s *session, req Request) error {
	files, err := g.files(req, s.workspace)
	if err == nil && slices.Equal(files, s.files) {
		return nil
	}
	var policy *cordon.Policy
	if err == nil {
		policy, err = g.build(files)
	}
	if err != nil {
		return fmt.Errorf("the policy is broken: %w", err)
	}
	s.files, s.policy = files, policy
	s.firewall.SetPolicy(policy)
	return nil
}

func (g *Guard) build(files []config.File) (*cordon.Policy, error) {
	if last := g.built.Load(); last != nil && slices.Equal(files, last.files) {
		return last.policy, nil
	}
	policy, err := config.Build(files)
	if err == nil {
		g.built.Store(&builtPolicy{files, policy})
	}
	return policy, err
}

// logUndecided returns the cause, redacted. It logs none of the event's content,
// which only a working session can redact.
func (g *Guard) logUndecided(ctx context.Context, req Request, verdict event.Verdict, cause string) string {
	e, cause := req.Events[0], g.redact(cause)
	err := g.Store.AppendUndecided(context.WithoutCancel(ctx), event.Record{
		Session:  req.Session,
		Time:     time.Now().UTC(),
		Event:    event.Event{Kind: e.Kind, Tool: g.redact(e.Tool), CallID: g.redact(e.CallID), Agent: g.redact(e.Agent)},
		Decision: event.Decision{Verdict: verdict, Reason: cause},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot log an undecided event:", err)
	}
	return cause
}

func (g *Guard) redact(text string) string { return redact.New(g.Key).Text(text) }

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
