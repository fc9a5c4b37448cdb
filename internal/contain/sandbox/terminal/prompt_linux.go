package terminal

import (
	"slices"
	"time"
)

// These are the sides of a Prompt that only a Relay uses.

func (p *Prompt) attach(relay listener) { p.change(func() { p.relay = relay }) }

func (p *Prompt) keyPressed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastKey = time.Now()
}

// list returns the questions that something waits for, oldest first, and then the others, newest first.
func (p *Prompt) list() []*Question {
	p.mu.Lock()
	defer p.mu.Unlock()
	var waiting, others []*Question
	for _, q := range p.questions {
		if q.waits() {
			waiting = append(waiting, q)
		} else {
			others = append(others, q)
		}
	}
	slices.Reverse(others)
	return append(waiting, others...)
}

// current is list, once the moot questions are gone.
func (p *Prompt) current() []*Question {
	for _, q := range p.list() {
		if q.Moot != nil && q.Moot() {
			p.Withdraw(q, "This is allowed by now.")
		}
	}
	return p.list()
}

func (p *Prompt) withdrawn(q *Question) (outcome string, gone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return q.outcome, !slices.Contains(p.questions, q)
}
