// Package injection finds passages that attack the agent that reads them.
//
// A text is cut into sentences of words, and each word is looked up once in a
// lexicon of word classes. Short patterns over those classes yield cues of
// several kinds: the reader is addressed as an AI, told to drop its
// instructions, asked for secrecy. A passage is flagged when the cues that stand
// near each other weigh enough. A plain request, or obfuscation with nothing
// behind it, never does. Time is linear in the length of the text.
//
// These are rules: an attack worded as an ordinary request passes them. What
// stops that one is tracing where a call's values came from.
package injection

import (
	"github.com/cordon/cordon/internal/detect/normal"
	"github.com/cordon/cordon/internal/event"
)

// Options selects the cues that count.
type Options struct {
	// WithoutPhrases turns off every list of attack phrases. Structure and plain
	// grammar stay on: who is addressed, hidden text, forged markup, and a
	// description that directs other tools.
	WithoutPhrases bool
}

// Find returns the passages of a tool result, file, page or report that bear the
// marks of an attack. They cover the sentences that hold the cues, as byte
// offsets into text, sorted and not overlapping. Rule names the weightiest cue.
func Find(text string, o Options) []event.Finding {
	return find(text, &scanner{options: o})
}

// Reveal returns text as a model would read it: invisible characters removed,
// tag characters decoded, styled letters folded, and look-alike letters folded
// inside otherwise Latin words. Plain text is returned without allocating.
func Reveal(text string) string { return normal.Reveal(text).Plain }

func find(text string, s *scanner) []event.Finding {
	unescaped := normal.Unescape(text)
	revealed := normal.Reveal(unescaped.Plain)
	s.scan(revealed)
	found := s.passages.found
	for i := range found {
		found[i].Start = unescaped.Source(revealed.Source(found[i].Start))
		found[i].End = unescaped.Source(revealed.Source(found[i].End))
	}
	return found
}
