package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"hash/maphash"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/judge"
	"github.com/cordon/cordon/internal/guard"
)

// thread is what the gateway remembers of a session. It only saves work: a
// request that finds none is judged the same.
type thread struct {
	id string

	// These serve a session with a name, which many requests may use at once.
	mu      sync.Mutex
	records int64 // how many of the store's have been noted
}

// place is where a thread is kept: under its name or, if it has none, under the
// sum of exactly the history that it has read.
type place struct {
	client, name string
	history      uint64
}

// storedReply is a reply that a later request may name instead of sending the history.
type storedReply struct {
	session string
	// debts are the results of its denied calls, which the provider still expects.
	debts []*tree.Node
}

// session is one exchange's use of a thread.
type session struct {
	*thread
	x         *exchange
	workspace string
	named     bool
	hooked    bool
	debts     []*tree.Node
	// kept names the conversation, if the provider adds each reply to one.
	kept string

	// history sums up what a thread without a name has read.
	history uint64
	// waiting is what it must read before the next call is judged.
	waiting []entry
	// reading is done once startReading has finished. Only then may failed be used.
	reading sync.WaitGroup
	failed  error
	closed  bool
}

// open finds a conversation's session, and what is new to that.
func (x *exchange) open(c *conversation, manifests []manifest) {
	s := &session{x: x, workspace: x.Workspace}
	for _, dir := range []string{c.workspace, x.client.workspace} {
		if filepath.IsAbs(dir) {
			s.workspace = filepath.Clean(dir)
		}
	}
	name, hooked := x.hooks.session(x.client)
	stored, follows := x.replies.Get(place{client: x.client.id, name: c.follows})
	var entries []entry
	for _, m := range manifests {
		entries = append(entries, entry{sum: m.sum, build: m.event})
	}
	entries = append(entries, c.entries...)
	switch s.hooked = hooked; {
	case name != "":
		s.join(x.sessionID(x.client, name), entries)
	case c.name != "":
		s.join(x.sessionID(x.client, c.name), entries)
	case follows:
		s.join(stored.session, entries)
	default:
		s.claim(entries)
	}
	if s.kept = c.name; s.kept != "" {
		stored, _ = x.replies.Get(place{client: x.client.id, name: s.kept})
	}
	s.debts, x.session = stored.debts, s
	if c.partial || c.follows != "" && !follows && name == "" {
		x.logUninspected(event.Allow, "", "the request refers to a history that the provider keeps and the gateway has not seen")
	}
}

// startReading reads the history while the model works: only a tool call has to wait for it.
func (s *session) startReading() {
	if waiting := s.waiting; len(waiting) > 0 {
		s.waiting = nil
		s.reading.Go(func() { s.failed = s.read(waiting) })
	}
}

// skip notes an entry that the firewall has been shown out of turn.
func (s *session) skip(sum uint64) {
	s.waiting = slices.DeleteFunc(s.waiting, func(e entry) bool { return e.sum == sum })
	if s.named {
		s.note(sum)
	}
}

// join uses a session with a name, which keeps all that it was ever shown.
func (s *session) join(id string, entries []entry) {
	s.thread = s.x.threads.GetOrPut(place{name: id}, &thread{id: id})
	s.named = true
	s.waiting = slices.DeleteFunc(entries, s.knows)
}

// claim takes the thread that has read the longest start of this history and
// nothing else, or else a new one. Nobody else gets it before close, so two
// conversations that start alike share nothing.
func (s *session) claim(entries []entry) {
	sums := make([]uint64, len(entries))
	s.history = maphash.String(s.x.seed, s.workspace)
	for i, e := range entries {
		s.extend(e)
		sums[i] = s.history
	}
	for i, sum := range slices.Backward(sums) {
		if t, ok := s.x.threads.Take(place{client: s.x.client.id, history: sum}); ok {
			s.thread, s.waiting = t, entries[i+1:]
			return
		}
	}
	s.thread, s.waiting = &thread{id: "gateway-" + strings.ToLower(rand.Text()[:16])}, entries
}

func (s *session) extend(e entry) {
	s.history = maphash.Comparable(s.x.seed, [2]uint64{s.history, e.sum})
}

func (s *session) knows(e entry) bool { return s.has(e.sum) || e.id != 0 && s.has(e.id) }

func (s *session) has(sum uint64) bool {
	_, ok := s.x.seen.Get(s.own(sum))
	return ok
}

func (s *session) note(sum uint64) { s.x.seen.Put(s.own(sum), struct{}{}) }

func (s *session) own(sum uint64) uint64 {
	return maphash.Comparable(s.x.seed, place{s.x.client.id, s.id, sum})
}

// close leaves the thread for the conversation's next request.
func (s *session) close() {
	if s == nil || s.closed {
		return
	}
	s.closed = true
	s.reading.Wait()
	if !s.named && s.failed == nil && len(s.waiting) == 0 {
		s.x.threads.Put(place{client: s.x.client.id, history: s.history}, s.thread)
	}
}

// read shows the firewall some history. It outlasts a client that hangs up,
// whose retry then finds the work done.
func (s *session) read(entries []entry) (err error) {
	defer func() { // on its own goroutine, a bug would end the process
		if recover() != nil {
			err = errors.New("internal error in reading the conversation")
		}
	}()
	ctx := context.WithoutCancel(s.x.r.Context())
	if s.named {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.catchUp(ctx); err != nil {
			return err
		}
	}
	var events []event.Event
	for _, entry := range entries {
		if s.named && s.knows(entry) {
			continue
		}
		e := entry.build()
		stored := s.named && e.Content != "" && s.has(textSum(s.x.seed, e))
		if !stored && (!s.hooked || s.x.hooks.miss(e)) {
			events = append(events, e)
		}
	}
	if _, err := s.inspect(ctx, false, events...); err != nil {
		return err
	}
	for _, e := range entries {
		if s.named {
			s.note(e.sum)
		}
	}
	return nil
}

// catchUp notes what other replicas, or this one before a restart, have read.
func (s *session) catchUp(ctx context.Context) error {
	if s.hooked {
		return nil
	}
	for r, err := range s.x.Firewall.Records(ctx, s.id, s.records) {
		if err != nil {
			return err
		}
		if s.records = r.Seq; r.Event.Kind == event.ToolCall {
			s.note(callSum(s.x.seed, r.Event.Tool, r.Event.CallID))
		} else {
			s.note(textSum(s.x.seed, r.Event))
		}
	}
	return nil
}

func (s *session) inspect(ctx context.Context, await bool, events ...event.Event) ([]event.Decision, error) {
	if len(events) == 0 {
		return nil, nil
	}
	for i := range events {
		events[i].Agent = s.x.client.subagent
	}
	reply, err := s.x.Firewall.Inspect(ctx, guard.Request{Session: s.id, Workspace: s.workspace, Home: s.x.Home, Events: events, AwaitApproval: await})
	if err == nil && len(reply.Decisions) != len(events) {
		err = errors.New("the firewall gave no decision")
	}
	return reply.Decisions, err
}

// ready returns once the firewall has read all that the model has.
func (s *session) ready() error {
	s.reading.Wait()
	if s.failed == nil && len(s.waiting) > 0 {
		s.failed, s.waiting = s.read(s.waiting), nil
	}
	return s.failed
}

// observe notes a result that the provider got for the model in mid-reply.
func (s *session) observe(e entry) {
	s.extend(e)
	s.waiting = append(s.waiting, e)
}

func (s *session) judge(c call) (judgement, error) {
	if err := s.ready(); err != nil {
		return judgement{}, err
	}
	events := []event.Event{c.event()}
	if s.x.client.agent == codex && c.tool == "exec" && c.args.IsString() {
		events = s.callsOfScript(c)
	}
	lent := s.x.agentModel()
	if s.hooked {
		s.x.hooks.model.Store(&lent)
	}
	ctx := judge.WithAgentModel(s.x.r.Context(), lent)
	// One at a time, so that nobody is asked about a call that another's denial voids.
	j := judgement{event.Decision{Verdict: event.Allow}, s.dir()}
	for _, e := range events {
		e.Dir = j.dir
		decisions, err := s.inspect(ctx, !s.hookAsks(), e)
		if err != nil {
			return judgement{}, err
		}
		if j.Decision = decisions[0]; j.Verdict != event.Allow {
			break
		}
	}
	return j, nil
}

// release notes a call that the client gets, and will send back as history.
func (s *session) release(c call, j judgement) {
	e := c.entry(s.x.seed)
	if s.extend(e); s.named {
		s.note(e.id)
	}
	if s.hooked {
		s.x.hooks.expect(c, j)
	}
}

// remember lets a later request go on from a reply that the provider stores, by
// its id or by its conversation's.
func (s *session) remember(reply string, debts []*tree.Node) {
	for _, name := range []string{reply, s.kept} {
		if name != "" {
			s.x.replies.Put(place{client: s.x.client.id, name: name}, storedReply{s.id, debts})
		}
	}
}

// settleDebts answers the calls of the previous reply that the client never got.
func (s *session) settleDebts(request *tree.Node) {
	if len(s.debts) > 0 {
		inputOf(request).Insert(0, s.debts...)
	}
}
