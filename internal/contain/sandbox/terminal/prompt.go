package terminal

import (
	"slices"
	"sync"
	"time"
)

// KeyName is the key that shows the questions.
const KeyName = "Ctrl-]"

// Question is something for the user to decide. All its text may be hostile.
type Question struct {
	// Title says in one line what it is about.
	Title string
	// Quoted is the command or the like, and Facts are the lines below it.
	Quoted string
	Facts  []string
	// Until is set if something waits for the answer, and says how long.
	Until time.Time
	// Choices starts with the refusal, which alone may be picked without reading to the end.
	Choices []Choice
	// Moot, if set, reports that there is no need to show the question any more.
	Moot func() bool

	outcome   string // why it was withdrawn
	announced bool
}

func (q *Question) waits() bool { return !q.Until.IsZero() }

// Choice is one answer to a Question.
type Choice struct {
	Key   rune
	Label string
	// Pick carries the answer out. The user is shown its error.
	Pick func() error
}

// Prompt holds the questions that a Relay puts to the user. The zero value is ready, and
// safe for concurrent use.
type Prompt struct {
	mu        sync.Mutex
	questions []*Question
	relay     listener // nil while no terminal can show them
	lastKey   time.Time
}

// listener is what a Prompt needs of a Relay. Its methods take no lock.
type listener interface {
	foreground() bool
	wakeUp()
}

// Attended reports whether the user could answer now.
func (p *Prompt) Attended() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.relay != nil && p.relay.foreground()
}

// LastKey is when the user last pressed a key.
func (p *Prompt) LastKey() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lastKey
}

// Post tells the user of q, which stays until it is answered or withdrawn.
func (p *Prompt) Post(q *Question) {
	p.change(func() { p.questions = append(p.questions, q) })
}

// Withdraw removes q. If it is on the screen, the user is shown outcome.
func (p *Prompt) Withdraw(q *Question, outcome string) {
	p.change(func() {
		q.outcome = outcome
		p.questions = slices.DeleteFunc(p.questions, func(other *Question) bool { return other == q })
	})
}

func (p *Prompt) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f(); p.relay != nil {
		p.relay.wakeUp()
	}
}
