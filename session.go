package cordon

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/firewall/engine"
)

// SessionOptions describes one run of an agent. The zero value is ready to use.
type SessionOptions struct {
	// ID names the session in the store; a known one resumes. Empty starts a new one.
	ID string
	// Workspace is the folder that the agent is meant to work in.
	Workspace string
	// Home is the user's home folder. If it is empty, "~" stays symbolic.
	Home string
	// RootTools lists the root agent's tools, which bound its subagents'. Nil is no bound.
	RootTools []string
	// AllowHosts adds to the policy's allowed hosts.
	AllowHosts []string
	// Protected lists further files and folders that belong to the guard.
	Protected []string
	// IsRegistry reports whether a host is one of the user's package registries,
	// which may be read. It is asked only about a host that is otherwise unknown.
	IsRegistry func(host string) bool
	// GitAliases holds the aliases of the user's git configuration, by their names in
	// lower case. A command that uses one is judged by what it stands for.
	GitAliases map[string]string
	// Vars is a JSON object that rules' conditions read as "vars", such as the signed-in
	// customer's orders. Its values are trusted as targets, so none may come from the model.
	Vars json.RawMessage
	// Unattended says that nobody can be asked, so [Ask] becomes [Deny].
	Unattended bool
	// Replay says that the events are a recording, in which the question about an
	// unknown host is put once.
	Replay bool
}

// Session is the firewall's memory of one run of an agent and its subagents. It
// is safe for concurrent use. Keep one Session for each ID, unless the [Store]
// reports [ErrConflict].
type Session struct {
	firewall *Firewall
	id       string
	invalid  error

	mu     sync.Mutex
	engine *engine.Engine
	seq    int64
	// current is false while the store may hold records that engine has not seen.
	current bool
	// shared is true once another process has written to the session. Looking for
	// its records first is then cheaper than deciding twice.
	shared bool
}

// Session opens a session. A fault in the options is reported by [Session.Inspect].
func (f *Firewall) Session(options SessionOptions) *Session {
	s := &Session{firewall: f, id: options.ID}
	if s.id == "" {
		s.id = rand.Text()
	}
	s.engine, s.invalid = engine.New(engine.Options{
		Key: f.options.Key, WithoutPhrases: f.options.WithoutClassifier,
		Workspace: options.Workspace, Home: options.Home, Protected: options.Protected, RootTools: options.RootTools,
		Vars: options.Vars, AllowHosts: options.AllowHosts, IsRegistry: options.IsRegistry, GitAliases: options.GitAliases,
		Unattended: options.Unattended, Replay: options.Replay,
	})
	return s
}

// Inspect judges an event and remembers it. With a [Store], it returns only once
// the event's record is durable.
//
// An error means that the firewall could not decide. The verdict is then [Deny],
// in shadow mode too, and the session stays usable.
func (s *Session) Inspect(ctx context.Context, e Event) (Decision, error) {
	return s.decide(ctx, e, nil)
}

// Answer ends the wait of a call for which [Session.Inspect] returned asked, and
// records who gave the answer. The verdict is [Allow] or [Deny]: an approval does
// not hold for a call that would now do something else than was asked about.
//
// To the session, [Always] is [ForSession]. Changing the policy is the caller's part.
func (s *Session) Answer(ctx context.Context, call Event, asked Decision, answer Answer, by string) (Decision, error) {
	if call.Kind != ToolCall || asked.Verdict != Ask || answer == "" {
		err := errors.New("only a tool call that was asked about can be answered")
		return Decision{Verdict: Deny, Reason: "could not decide: " + err.Error()}, err
	}
	return s.decide(ctx, call, &engine.Reply{Asked: asked, Answer: answer, By: by})
}

func (s *Session) decide(ctx context.Context, e Event, reply *engine.Reply) (Decision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	decision, err := s.inspect(ctx, e, reply)
	if err != nil {
		err = s.engine.RedactError(err)
		return Decision{Verdict: Deny, Reason: "could not decide: " + err.Error()}, err
	}
	return decision, nil
}

// Redact returns a tool call as the session would record it, for showing to the
// person who is asked about it.
func (s *Session) Redact(call Event) Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.RedactCall(call)
}

// Resume reads the session's stored records now, which [Session.Inspect] otherwise does
// when it needs them. [Session.Redact] and [Session.Exposed] then know what those hold.
func (s *Session) Resume(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = false
	return s.catchUp(ctx)
}

// AddSecrets tells the session the user's own secrets, as the text of a
// credential file or as NAME=VALUE lines. From then on it knows each value in any
// call, plain or encoded, whatever the value looks like and however the model
// came by it. Only keyed fingerprints are kept; they are stored with the next event.
func (s *Session) AddSecrets(credentials string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine.AddSecrets(credentials)
}

// SetVars replaces [SessionOptions.Vars]. After an error, the session has none.
func (s *Session) SetVars(object json.RawMessage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.SetVars(object)
}

// Exposed reports whether the session has read both text from elsewhere, which
// may have hijacked the model, and private data, which it could then give away.
// From then on it is prudent to let nothing out without the user's approval.
func (s *Session) Exposed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.engine.Exposed()
}

func (s *Session) inspect(ctx context.Context, e Event, reply *engine.Reply) (_ Decision, err error) {
	// The text being read is an attacker's, so a bug must stop one call, not the host program.
	defer func() {
		if fault := recover(); fault != nil {
			s.current, err = false, fmt.Errorf("internal error: %v", fault)
		}
	}()
	for _, err := range []error{s.invalid, ctx.Err(), e.Validate()} {
		if err != nil {
			return Decision{}, err
		}
	}
	// A decision counts only if it was stored as the session's next record. If
	// another process was first, it is made again with what that one learned.
	for last := int64(-1); ; last = s.seq {
		if err := s.catchUp(ctx); err != nil {
			if e.Kind == ToolResult || e.Kind == SubagentReport { // the model may read it all the same
				s.engine.Unsaved(s.step(ctx, e, nil))
			}
			return Decision{}, fmt.Errorf("resuming the session: %w", err)
		}
		step := s.step(ctx, e, reply)
		err := s.save(ctx, step)
		if err == nil {
			s.engine.Remember(step)
			s.seq++
			return step.Decision, nil
		}
		s.current = false // even with another error, the record may have been written
		if !errors.Is(err, ErrConflict) || s.seq == last {
			s.engine.Unsaved(step)
			return Decision{}, fmt.Errorf("recording the event: %w", err)
		}
		s.shared = true
	}
}

func (s *Session) step(ctx context.Context, e Event, reply *engine.Reply) engine.Step {
	policy, judge := s.firewall.policy.Load(), s.firewall.options.Judge
	if judge == nil && policy != nil {
		judge = policy.judge
	}
	if reply != nil {
		return s.engine.Conclude(ctx, policy.get(), judge, e, *reply)
	}
	return s.engine.Decide(ctx, policy.get(), judge, e)
}

func (s *Session) save(ctx context.Context, step engine.Step) error {
	store := s.firewall.options.Store
	if store == nil {
		return nil
	}
	memory, err := json.Marshal(step.Memory)
	if err != nil {
		return err
	}
	return store.Append(ctx, Record{Session: s.id, Seq: s.seq + 1, Time: time.Now().UTC(), Event: step.Event, Decision: step.Decision, Memory: memory})
}

// catchUp remembers the stored records that this session has not seen.
func (s *Session) catchUp(ctx context.Context) error {
	store := s.firewall.options.Store
	if store == nil || s.current && !s.shared {
		return nil
	}
	for r, err := range store.Records(ctx, s.id, s.seq) {
		if err != nil {
			return err
		}
		step := engine.Step{Event: r.Event, Decision: r.Decision}
		if len(r.Memory) > 0 {
			if err := json.Unmarshal(r.Memory, &step.Memory); err != nil {
				return fmt.Errorf("record %d: %w", r.Seq, err)
			}
		}
		s.engine.Remember(step)
		s.seq = r.Seq
	}
	s.current = true
	return nil
}
