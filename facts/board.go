package facts

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/prompt"
)

// Board holds the goals, the scope and the facts of one task. The goals and the
// scope are fixed when it is made. It is safe for concurrent use.
type Board struct {
	scope Scope
	goals []prompt.Goal

	mu    sync.Mutex
	facts []Fact
	met   map[string][]ID // the evidence for each goal that is met
}

// NewBoard returns a board with no facts.
func NewBoard(scope Scope, goals ...prompt.Goal) (*Board, error) {
	if len(goals) > 0 {
		if _, err := prompt.Anchor(goals); err != nil {
			return nil, err
		}
	}
	return &Board{scope: scope, goals: slices.Clone(goals), met: map[string][]ID{}}, nil
}

// Scope returns the board's scope.
func (b *Board) Scope() Scope { return b.scope }

// Goals returns the board's goals.
func (b *Board) Goals() []prompt.Goal { return slices.Clone(b.goals) }

func (b *Board) add(class Class, trust Trust, value string, sources ...string) Fact {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.put(Fact{Class: class, Trust: trust, Value: value, Sources: sources})
}

// put replaces invalid UTF-8 as JSON would, so that a board loads as it was saved.
func (b *Board) put(f Fact) Fact {
	f.ID, f.Value = ID(len(b.facts)+1), strings.ToValidUTF8(f.Value, "\uFFFD")
	for i, source := range f.Sources {
		f.Sources[i] = strings.ToValidUTF8(source, "\uFFFD")
	}
	b.facts = append(b.facts, f)
	return f.clone()
}

// Observe records a tool's output. It is [Untrusted].
func (b *Board) Observe(tool, output string) Fact { return b.add(Observation, Untrusted, output, tool) }

// AgentHint records advice that a model wrote. However the agent is named, the
// hint has [Agent] trust. A model's summary of other facts belongs in
// [Board.Compact], which keeps their sources and their lower trust.
func (b *Board) AgentHint(agent, text string) Fact { return b.add(Hint, Agent, text, "agent "+agent) }

// OperatorHint records advice from the operator. No model's output may be passed here.
func (b *Board) OperatorHint(text string) Fact { return b.add(Hint, Operator, text, "the operator") }

// Prove records that a check, made by the program's code or by the operator, established something
// about a goal. Never pass it a claim of a model or a tool.
func (b *Board) Prove(goal, check, text string) (Fact, error) {
	if err := b.checkGoal(goal); err != nil {
		return Fact{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.put(Fact{Class: Proof, Trust: Verified, Value: text, Sources: []string{check}, Goal: goal}), nil
}

// Compact records a model's summary of some facts, which takes their place in
// [Board.Render]. It keeps all their sources. It is no more trusted than the
// least trusted of them, nor than the model that wrote it.
func (b *Board) Compact(summary string, members ...ID) (Fact, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	digest, err := b.digest(summary, members)
	if err != nil {
		return Fact{}, err
	}
	return b.put(digest), nil
}

func (b *Board) digest(summary string, members []ID) (Fact, error) {
	if len(members) == 0 {
		return Fact{}, errors.New("a digest needs a member")
	}
	digest := Fact{Class: Digest, Value: summary, Trust: Agent, Members: slices.Clone(members)}
	for _, id := range members {
		member, err := b.fact(id)
		if err != nil {
			return Fact{}, err
		}
		digest.Trust, digest.Sources = min(digest.Trust, member.Trust), append(digest.Sources, member.Sources...)
	}
	digest.Sources = slices.Compact(slices.Sorted(slices.Values(digest.Sources)))
	return digest, nil
}

func (b *Board) fact(id ID) (Fact, error) {
	if id < 1 || int(id) > len(b.facts) {
		return Fact{}, fmt.Errorf("there is no fact %d", id)
	}
	return b.facts[id-1], nil
}

// Facts returns every fact, those that were compacted too, oldest first.
func (b *Board) Facts() []Fact {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := make([]Fact, len(b.facts))
	for i, f := range b.facts {
		all[i] = f.clone()
	}
	return all
}

// Render returns the facts for a model to read, each fenced. A digest replaces its members, except for
// [Verified] and [Operator] facts, which a model's summary must not drop or reword.
func (b *Board) Render() prompt.Text {
	all, compacted := b.Facts(), map[ID]bool{}
	for _, f := range all {
		for _, id := range f.Members {
			compacted[id] = true
		}
	}
	var parts []prompt.Text
	for _, f := range all {
		if !compacted[f.ID] || f.Trust >= Verified {
			parts = append(parts, f.Render())
		}
	}
	return prompt.Join(parts...)
}
