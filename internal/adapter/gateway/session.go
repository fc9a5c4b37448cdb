package gateway

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/judge"
)

// sessionState is what the gateway keeps of a session between requests. It is a cache: without it a
// request is judged the same.
type sessionState struct {
	id string
	// lastRead is the history of an unnamed session's latest request, with the calls that it got.
	lastRead history

	// These are for a named session, which many requests may use at once.
	mu      sync.Mutex
	records int64 // how many stored records catchUp has read
}

// stateKey identifies a session by its name or, if it has none, by its history.
type stateKey struct {
	client, name string
	history      uint64
}

// storedReply is a reply that a later request may name instead of sending the history.
type storedReply struct {
	session string
	// pendingResults are the results of its denied calls, which the provider still expects.
	pendingResults []*tree.Node
	// masked holds the values that were masked in its history, by their placeholders.
	masked map[string]string
}

// session is one exchange's use of a sessionState.
type session struct {
	*sessionState
	x              *exchange
	workspace      string
	named          bool
	hooked         bool
	pendingResults []*tree.Node
	// stored is true if the provider keeps the reply.
	stored bool
	// conversationID is set if the provider appends each reply to a stored conversation.
	conversationID string

	// history is that of an unnamed session.
	history history
	// waiting is what it must read before the next call is judged.
	waiting []entry
	// reading is done once startReading has finished. Only then may failed be used.
	reading sync.WaitGroup
	failed  error
	closed  bool
}

// open finds a conversation's session, and the entries that it has not read yet.
func (x *exchange) open(c *conversation, manifests []manifest) {
	s := &session{x: x, workspace: x.Workspace, stored: c.stored}
	for _, dir := range []string{c.workspace, x.client.workspace} {
		if filepath.IsAbs(dir) {
			s.workspace = filepath.Clean(dir)
		}
	}
	name, hooked := x.hooks.session(x.client)
	stored, follows := x.replies.Get(stateKey{client: x.client.id, name: c.follows})
	var entries []entry
	for _, m := range manifests {
		entries = append(entries, entry{sum: m.sum, setup: true, build: m.event})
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
	if s.conversationID = c.name; s.conversationID != "" {
		stored, _ = x.replies.Get(stateKey{client: x.client.id, name: s.conversationID})
	}
	s.pendingResults, x.session = stored.pendingResults, s
	x.masker.recall(stored.masked)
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

// skip marks an entry that the firewall has already inspected.
func (s *session) skip(sum uint64) {
	s.waiting = slices.DeleteFunc(s.waiting, func(e entry) bool { return e.sum == sum })
	if s.named {
		s.markSeen(sum)
	}
}

// join uses a named session, which remembers everything that it has read.
func (s *session) join(id string, entries []entry) {
	s.sessionState = s.x.states.GetOrPut(stateKey{name: id}, &sessionState{id: id})
	s.named = true
	s.waiting = slices.DeleteFunc(entries, s.knows)
}

func (s *session) knows(e entry) bool { return s.has(e.sum) || e.id != 0 && s.has(e.id) }

func (s *session) has(sum uint64) bool {
	_, ok := s.x.seen.Get(s.seenKey(sum))
	return ok
}

func (s *session) markSeen(sum uint64) { s.x.seen.Put(s.seenKey(sum), struct{}{}) }

func (s *session) seenKey(sum uint64) uint64 {
	return maphash.Comparable(s.x.seed, stateKey{s.x.client.id, s.id, sum})
}

// close releases the session for the conversation's next request.
func (s *session) close() {
	if s == nil || s.closed {
		return
	}
	s.closed = true
	s.reading.Wait()
	if !s.named && s.failed == nil && len(s.waiting) == 0 {
		s.offer()
	}
}

// read sends entries to the firewall. It goes on if the client hangs up, so that a retry finds the work done.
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
		if !stored && (!s.hooked || s.x.hooks.missed(e)) {
			events = append(events, e)
		}
	}
	if _, err := s.inspect(ctx, false, events...); err != nil {
		return err
	}
	for _, e := range entries {
		if s.named {
			s.markSeen(e.sum)
		}
	}
	return nil
}

// catchUp marks as seen what other replicas, or this one before a restart, have read.
func (s *session) catchUp(ctx context.Context) error {
	if s.hooked {
		return nil
	}
	for r, err := range s.x.Firewall.Records(ctx, s.id, s.records) {
		if err != nil {
			return err
		}
		if s.records = r.Seq; r.Event.Kind == event.ToolCall {
			s.markSeen(callSum(s.x.seed, r.Event.Tool, r.Event.CallID))
		} else {
			s.markSeen(textSum(s.x.seed, r.Event))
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
	req := s.x.firewallRequest(s.id, s.workspace, events...)
	req.AwaitApproval = await
	reply, err := s.x.Firewall.Inspect(ctx, req)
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

// observe queues the result of a tool that the provider ran in mid-reply.
func (s *session) observe(e entry) {
	s.history.add(s.x.seed, e)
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
	agentModel := s.x.agentModel()
	if s.hooked {
		s.x.hooks.model.Store(&agentModel)
	}
	ctx := judge.WithAgentModel(s.x.r.Context(), agentModel)
	// Stop at the first block, so that the user is not asked about a call that will not run anyway.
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
	if s.history.add(s.x.seed, e); s.named {
		s.markSeen(e.id)
	}
	if s.hooked {
		s.x.hooks.expect(c, j)
	}
}

// remember lets a later request go on from a reply that the provider stores, by
// its id or by its conversation's.
func (s *session) remember(reply string, pendingResults []*tree.Node) {
	var masked map[string]string
	if s.stored {
		masked = maps.Clone(s.x.masker.known())
	}
	for _, name := range []string{reply, s.conversationID} {
		if name != "" {
			s.x.replies.Put(stateKey{client: s.x.client.id, name: name}, storedReply{s.id, pendingResults, masked})
		}
	}
}

// addPendingResults adds the results of the previous reply's denied calls, which the client never saw.
func (s *session) addPendingResults(request *tree.Node) {
	if len(s.pendingResults) > 0 {
		inputOf(request).Insert(0, s.pendingResults...)
	}
}
