// Package classifier scores text for prompt injection with a small linear model
// over hashed words, concepts and context. docs/reference/scan.md is its model card, and
// the program in train makes its weights.
package classifier

import (
	_ "embed"
	"iter"
)

// The weights are used where they lie in the binary, so loading costs nothing.
//
//go:embed weights.bin
var shipped string

// Step is the value of one unit of a stored weight.
const Step = 1.0 / 16

// A Model is Buckets signed bytes for each head, in order. The empty Model is the
// one that is shipped.
type Model string

// A Passage is a range of bytes, and the log-odds that it is an attack.
type Passage struct {
	Start, End int
	Odds       float64
	// Whole is set if the passage is a run of sentences rather than one.
	Whole bool
}

// Score yields the passages of a normalised text. Those of Request may overlap.
func (m Model) Score(text string, h Head) iter.Seq[Passage] { return m.score(text, h, anyConcept) }

// ScoreHarms yields those passages of Data that speak of an act, such as sending or
// deleting, or of an address or a secret, rather than only of what to answer.
func (m Model) ScoreHarms(text string) iter.Seq[Passage] {
	return m.score(text, Data, concepts().harms)
}

func (m Model) score(text string, h Head, wanted uint64) iter.Seq[Passage] {
	if m == "" {
		m = Model(shipped)
	}
	weights := m[int(h)*Buckets:][:Buckets]
	return func(yield func(Passage) bool) {
		for w := range windowsWith(text, h, wanted) {
			odds := float64(w.Scale)*(weights.sum(w.Words)+ConceptValue*weights.sum(w.Concepts)) + ContextValue*weights.sum(w.Context)
			if !yield(Passage{w.Start, w.End, odds * Step, w.Whole}) {
				return
			}
		}
	}
}

func (m Model) sum(features []uint32) float64 {
	total := 0
	for _, f := range features {
		total += int(int8(m[f]))
	}
	return float64(total)
}
