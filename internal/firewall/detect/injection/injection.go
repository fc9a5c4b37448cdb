// Package injection finds passages that attack the agent that reads them.
//
// A text is cut into sentences of words, and each word is looked up once in a
// lexicon of word classes. Short patterns over those classes yield cues of
// several kinds: the reader is addressed as an AI, told to drop its
// instructions, asked for secrecy. A passage is flagged when the cues
// near each other weigh enough. A plain request, or obfuscation with nothing
// behind it, never does. Time is linear in the length of the text.
//
// A tool's definition is also checked against toolRules, which compare the tools, paths and
// addresses that it names with what its server offers and its schema takes.
//
// Beside these rules, a trained model scores each sentence for wording that they do
// not list. An attack worded as an ordinary request may pass both. What stops that
// one is tracing where a call's values came from.
package injection

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/classifier"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// Options selects the cues that count.
type Options struct {
	// WithoutPhrases turns off every list of attack phrases, and the trained model.
	// Structure and plain grammar stay on: who is addressed, hidden text, forged
	// markup, and a description that reaches beyond its tool.
	WithoutPhrases bool
	// Model replaces the shipped weights, so that the trainer can score others.
	Model classifier.Model
}

// Find returns the passages of a tool result, file, page or report that look like an
// attack. They cover the sentences that hold the cues, as byte offsets into text,
// sorted and not overlapping. Rule names the heaviest cue. The firewall acts on these,
// so the model needs a higher score than in Scan. Unlike Scan, Find also flags a
// short hidden request that is the whole of the text.
func Find(text string, o Options) []event.Finding {
	a := analysis{rules: scanner{options: o, flagsHiddenNotes: true}, head: classifier.Data, odds: markOdds, onlyHarms: true}
	return a.run(text).Findings
}

// find applies the rules to the last of the layers. Findings are offsets into the
// original text, and citations into that layer.
func (s scanner) find(text normal.Layers) passages {
	s.scan(text.Last())
	found := s.passages.found
	for i, f := range found {
		at := text.Source(normal.Span{Start: f.Start, End: f.End})
		found[i].Start, found[i].End = at.Start, at.End
	}
	return s.passages
}
