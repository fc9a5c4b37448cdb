// Package secret finds credentials in text, and knows which service each kind
// of credential is meant for.
//
// A finding's span is replaced when text is redacted, and the redacted text is
// analysed later. So a span holds no white space, quote or shell syntax, and a
// value that is recognised only by its position is never a host, URL or path. A
// private key is reported line by line, and a password with shell symbols in it
// as the pieces between them.
package secret

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

// The rules that are not in the table of token formats.
const (
	ruleGeneric    = "generic"
	ruleCredential = "credential"
	rulePrivateKey = "private-key"
)

// Find returns the secrets in text, sorted and disjoint, in time linear in its
// length: tokens of known formats, private keys, and under the rule "generic"
// random-looking values in the position of a credential.
func Find(text string) []event.Finding {
	s := scanner{text: text}
	return s.scan()
}

// FindInCredentials is Find for the text of a credential file or an environment
// dump. It adds, under the rule "credential", the values of six or more bytes
// that have a secret's name or place, however guessable they are.
func FindInCredentials(text string) []event.Finding {
	s := scanner{text: text, lenient: true}
	s.credentialLines()
	return s.scan()
}

// scanner is the state of one search.
type scanner struct {
	text    string
	lenient bool // the text is known to hold credentials

	tokens     []event.Finding // recognised by their format
	byPosition []event.Finding // recognised by their position

	// How far each kind of search has read. Not reading twice keeps it linear.
	tokensRead           map[*tokenRule]int
	valuesRead, keysRead int
}

func (s *scanner) scan() []event.Finding {
	table := loadTable()
	for hit := range table.keywords.In(s.text) {
		trigger := &table.triggers[hit.Index]
		for _, rule := range trigger.rules {
			s.token(rule, hit.Start-rule.offset)
		}
		if trigger.scan != nil {
			trigger.scan(s, hit.Start, hit.End)
		}
	}
	tokens := span.Disjoint(s.tokens)
	return span.Overlay(tokens, s.outsideTokens(tokens))
}

// outsideTokens returns the values found by position, less the tokens in them. What is
// left around a token stays a secret of its own, since it may be another service's,
// unless it is only a label such as "oauth2:".
func (s *scanner) outsideTokens(tokens []event.Finding) []event.Finding {
	edges := make(map[int]bool)
	if len(s.byPosition) > 0 {
		for _, t := range tokens {
			edges[t.Start], edges[t.End] = true, true
		}
	}
	var kept []event.Finding
	for _, f := range span.Subtract(span.Disjoint(s.byPosition), tokens) {
		if rest := s.text[f.Start:f.End]; !edges[f.Start] && !edges[f.End] || len(rest) >= 8 && !isWordy(rest) {
			kept = append(kept, f)
		}
	}
	return kept
}

func finding(rule string, start, end int, score float64) event.Finding {
	return event.Finding{Kind: event.FoundSecret, Rule: rule, Start: start, End: end, Score: score}
}
