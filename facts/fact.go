// Package facts tracks the source and trust of what a team of agents has learned,
// and checks its plans in code.
//
// A [Board] holds the operator's goals and [Scope], and the facts gathered so
// far. Every fact carries its sources and a [Trust] that nothing can raise: a
// digest of a poisoned result is as untrusted as the result. [Board.Check]
// refuses an intent that serves no goal or leaves the scope, and [Board.Meet]
// refuses to end a goal without a proof.
//
// The package only restricts. It contacts nothing and discovers nothing.
package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/prompt"
)

// Trust says who stands behind a fact. A higher value is more trusted.
type Trust int

// The levels of trust.
const (
	// Untrusted text came from a tool.
	Untrusted Trust = iota
	// Agent text was written by a model, which may have read anything.
	Agent
	// Verified text was established by the program's own code.
	Verified
	// Operator text was written by the person in charge.
	Operator
)

var trustNames = [...]string{"untrusted", "agent", "verified", "operator"}

// String returns the level's name.
func (t Trust) String() string {
	if t < Untrusted || t > Operator {
		return fmt.Sprintf("Trust(%d)", int(t))
	}
	return trustNames[t]
}

// MarshalText implements encoding.TextMarshaler.
func (t Trust) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Trust) UnmarshalText(text []byte) error {
	i := slices.Index(trustNames[:], string(text))
	if i < 0 {
		return fmt.Errorf("unknown trust %q", text)
	}
	*t = Trust(i)
	return nil
}

// Class is the kind of a fact.
type Class string

// The classes. The first three are those of a discovery tool's events.
const (
	// Asset is a host, address, URL, mailbox or id that is in scope, at distance 0 from the tool's
	// targets.
	Asset Class = "asset"
	// ThirdPartyIntel is any other event. It is also listed among the fact's sources.
	ThirdPartyIntel Class = "third_party_intel"
	// Lead is a tool's claim to have found a weakness. It proves nothing.
	Lead Class = "lead"
	// Observation is a tool's output.
	Observation Class = "observation"
	// Hint is advice, from the operator or an agent as its trust says.
	Hint Class = "hint"
	// Proof is the outcome of a check in code.
	Proof Class = "proof"
	// Digest is a summary of other facts.
	Digest Class = "digest"
)

// ID names a fact on its board. The first is 1.
type ID int

// Fact is one thing that a board knows. It is a copy: changing it changes no board.
type Fact struct {
	ID    ID     `json:"id"`
	Class Class  `json:"class"`
	Value string `json:"value"`
	Trust Trust  `json:"trust"`
	// Sources names where the fact came from; for a digest, where all its members did.
	Sources []string `json:"sources"`
	// Event is the whole line that an ingested fact came from.
	Event string `json:"event,omitempty"`
	// Goal is the id of the goal that a proof is for.
	Goal string `json:"goal,omitempty"`
	// Members are the facts that a digest stands for.
	Members []ID `json:"members,omitempty"`
}

// Render returns the fact fenced, under a label that gives its id, class, trust and sources.
func (f Fact) Render() prompt.Text {
	content := f.Value
	if f.Class == Lead { // what is claimed is in the event
		content += "\n" + f.Event
	}
	return prompt.Fence(fmt.Sprintf("fact %d, %s, trust %s, from %s", f.ID, f.Class, f.Trust, strings.Join(f.Sources, "; ")), content)
}

func (f Fact) clone() Fact {
	f.Sources, f.Members = slices.Clone(f.Sources), slices.Clone(f.Members)
	return f
}
