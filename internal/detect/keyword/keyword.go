// Package keyword finds many ASCII keywords at once, whatever their case, so
// that a detector runs its costly checks only where they could succeed.
package keyword

import (
	"fmt"
	"iter"

	"github.com/coregx/ahocorasick"

	"github.com/cordon/cordon/internal/detect/span"
)

// chunk is how much text is lower-cased at a time. It bounds a search's memory.
const chunk = 16 << 10

// Set is a list of keywords, ready for searching. It is safe for concurrent use.
type Set struct {
	automaton *ahocorasick.Automaton
	longest   int
}

// Hit is one occurrence of the keyword at Index in the list given to NewSet.
type Hit struct{ Index, Start, End int }

// NewSet compiles distinct keywords. They are the program's own, so it panics
// if there are none or one is empty.
func NewSet(words []string) *Set {
	builder := ahocorasick.NewBuilder()
	longest := 0
	for _, word := range words {
		builder.AddPattern(span.Fold(make([]byte, len(word)), word))
		longest = max(longest, len(word))
	}
	automaton, err := builder.Build()
	if err != nil {
		panic(fmt.Sprintf("keyword: %v", err))
	}
	return &Set{automaton, longest}
}

// In yields every occurrence in text, overlapping ones too, ordered by End.
func (s *Set) In(text string) iter.Seq[Hit] {
	return func(yield func(Hit) bool) {
		buf := make([]byte, min(len(text), chunk+s.longest))
		for done := 0; done < len(text); done += chunk {
			from := max(0, done-s.longest)
			folded := span.Fold(buf, text[from:min(len(text), done+chunk)])
			for _, m := range s.automaton.FindAllOverlapping(folded) {
				if from+m.End > done && !yield(Hit{m.PatternID, from + m.Start, from + m.End}) {
					return
				}
			}
		}
	}
}
