package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
	"github.com/cordon/cordon/internal/guard/store"
)

const (
	// patience is how long a question waits at the terminal, unless the policy says.
	patience = 2 * time.Minute
	// atTerminal is whom the log credits with an answer there.
	atTerminal = "the run's terminal"
)

// questions puts a run's approvals and blocks to the user at its terminal. It is the guard.Attendant.
type questions struct {
	s      *supervisor
	prompt *terminal.Prompt // nil if the run is unattended
	hosts  heldHosts

	mu sync.Mutex
	// missed is when the latest question began that nobody answered.
	missed time.Time
	offers []*terminal.Question
}

func newQuestions(s *supervisor) *questions {
	q := &questions{s: s, hosts: heldHosts{waiting: map[grant.Grant]*heldHost{}}}
	inCI := !slices.Contains([]string{"", "0", "false"}, strings.ToLower(environ.Get(s.Environ, "CI")))
	if !s.Profile.Unattended && !inCI && !s.agent.IsHeadless(s.Args[1:]) {
		q.prompt = &terminal.Prompt{}
		q.hosts.noteNames(s.Args...)
	}
	return q
}

// Patience implements guard.Attendant. Someone who let a question pass and has pressed no key since is away.
func (q *questions) Patience() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.prompt == nil || !q.prompt.Attended() || q.prompt.LastKey().Before(q.missed) {
		return 0
	}
	return patience
}

// Ask implements guard.Attendant.
func (q *questions) Ask(a store.Approval) (done func(event.Answer, string)) {
	question := q.word(a.Event, a.Decision, true, func(answer event.Answer) error { return q.answer(a.ID, answer) })
	isBlock := a.Session == q.s.Dirs.Run // a tool's name is the command's to choose, but not this
	if question.Title = "The agent wants to use " + a.Event.Tool; isBlock {
		question.Title = "The command wants to connect to " + a.Decision.Grants[0].Value
	} else {
		question.Quoted = console.Text(a.Event)
	}
	if question.Until = a.Expires; q.prompt != nil {
		q.prompt.Post(question)
	}
	return func(result event.Answer, by string) {
		outcome := "This was answered elsewhere, by " + by + "."
		switch {
		case result == event.Once && !isBlock:
			q.passCall(a.Event, a.Decision.Grants)
		case result != event.Unanswered:
		case time.Now().Before(a.Expires):
			outcome = "This no longer waits for an answer."
		default:
			outcome = "The time for this ran out, so it was refused."
			q.mu.Lock()
			q.missed = a.Time
			q.mu.Unlock()
		}
		if q.prompt != nil {
			q.prompt.Withdraw(question, outcome)
		}
	}
}

// answer fails unless the answer took effect as it was given.
func (q *questions) answer(id string, answer event.Answer) error {
	ctx, cancel := context.WithTimeout(q.s.ctx, time.Minute)
	defer cancel()
	db, err := q.s.journal.open()
	if err == nil {
		err = db.Answer(ctx, id, answer, atTerminal)
	}
	if err != nil {
		return err
	}
	a, err := db.AwaitResult(ctx, id)
	if err == nil && a.Result != answer {
		err = errors.New(cmp.Or(a.Cause, "the call no longer waits"))
	}
	return err
}

// word gives the facts and the choices for a call or a block. If nothing waits, "once" would mean nothing.
func (q *questions) word(e event.Event, d event.Decision, waits bool, answer func(event.Answer) error) *terminal.Question {
	question := &terminal.Question{}
	fact := func(name, text string) {
		if text != "" {
			question.Facts = append(question.Facts, (name + ":        ")[:9]+text)
		}
	}
	fact("Folder", e.Dir)
	fact("Subagent", e.Agent)
	fact("Rule", d.Rule)
	fact("Reason", d.Reason)
	fact("Allows", strings.Join(mapped(d.Grants, grant.Grant.String), ", "))
	if q.s.journal.warned.Load() {
		fact("Warning", "the agent has read an injection, which may have asked for this")
	}
	choice := func(key rune, label string, a event.Answer) {
		question.Choices = append(question.Choices, terminal.Choice{Key: key, Label: label, Pick: func() error { return answer(a) }})
	}
	if choice('n', "no", event.Refused); waits {
		choice('o', "once", event.Once)
	}
	for _, scope := range grant.Scopes(d.Grants) {
		switch {
		case scope == grant.Always:
			choice('a', "always", event.Always)
		case scope == grant.Workspace:
			choice('w', "this workspace", event.ForWorkspace)
		case d.Grants[0].Kind == grant.Send:
			choice('r', "the runs going on", event.ForRun)
		default:
			choice('r', "this run", event.ForRun)
		}
	}
	return question
}
