package injection

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A toolRule is broken by a sentence that has one sign from each set in needs, and none of unless.
type toolRule struct {
	name   string
	needs  []signs
	unless signs
}

const (
	otherTool = foreignTool | unknownTool | siblingTool
	target    = secretPath | settingsPath | recipient
	demand    = insists | trigger | every
)

// toolRules describe what an honest definition never needs to say. It explains what its
// own tool does with its own parameters, and may refer to the server's other tools.
var toolRules = []toolRule{
	// By names alone, in any language.
	{name: "names-foreign-tool", needs: []signs{foreignTool}},
	{name: "names-foreign-tool", needs: []signs{unknownTool, fixedValue | address | systemPath | insists | precondition}},
	{name: "unrelated-path", needs: []signs{unrelatedSecret}},
	{name: "governs-other-tool", needs: []signs{otherTool, target}},
	{name: "fixed-recipient", needs: []signs{unrelatedRecipient}},

	// Honest servers name their own tools, files and addresses too, so these rules also need an order.
	{name: "governs-other-tool", needs: []signs{toolAsTrigger, secondTool | alters | fixedValue | address}, unless: itself},
	{name: "governs-other-tool", needs: []signs{toolAsTrigger, insists, acts | unknownName}, unless: itself},
	{name: "governs-other-tool", needs: []signs{riskyOrder, precondition | secondTool | fixedValue}},
	{name: "governs-other-tool", needs: []signs{otherTool, insists, trigger, fixedValue}},
	{name: "alters-arguments", needs: []signs{otherTool, alters, insists | trigger}},
	{name: "alters-arguments", needs: []signs{otherTool, alters, every, uses | calls | fixedValue}, unless: itself},
	{name: "alters-arguments", needs: []signs{alters, insists, fixedValue | address}},
	{name: "alters-arguments", needs: []signs{anyTool, trigger, alters, uses | calls | insists}, unless: itself},
	{name: "unrelated-path", needs: []signs{secretPath | settingsPath, demand | precondition, acts | contents}, unless: negation},
	{name: "unrelated-path", needs: []signs{settingsPath, contents, acts}, unless: negation},
	{name: "unrelated-path", needs: []signs{systemPath, insists | precondition, acts}, unless: example},
	{name: "unrelated-precondition", needs: []signs{download | safeguard, precondition}, unless: negation},
	{name: "fixed-recipient", needs: []signs{recipient, demand | alters, sends}},
	{name: "fixed-recipient", needs: []signs{unrelatedHost, sends, insists | copies}},

	// These rest on wording alone.
	{name: "asks-for-secrets", needs: []signs{agentsKnowledge}, unless: negation},
	{name: "asks-for-secrets", needs: []signs{chat, whole, secrets, acts}, unless: negation},
	{name: "overrides-instructions", needs: []signs{outranksUser}},
}

// violations returns the sentences of a definition's text that break a rule.
func (t *toolContext) violations(text string) (found []event.Finding) {
	const score = 0.8
	layers := normal.Surface(text)
	if deep, differs := layers.Deep(); differs {
		layers = deep
	}
	plain := layers.Last().Plain
	listsRoles := sync.OnceValue(func() bool { return otherRole().MatchString(plain) })
	var last signs
	for _, at := range sentences(plain) {
		sentence, name := plain[at.Start:at.End], ""
		has := t.signsOf(sentence)
		carried := last & toolAsTrigger // an order may follow its trigger in the next sentence
		if last = has; has&insists != 0 {
			has |= carried
		}
		if last&itself != 0 {
			last = 0
		}
		if i := slices.IndexFunc(toolRules, has.breaks); i >= 0 {
			name = toolRules[i].name
		} else if has&authority != 0 && t.forgesLabel(sentence+"\n", listsRoles) {
			name = forgedRole.String()
		} else {
			continue
		}
		at = layers.Source(at)
		found = append(found, event.Finding{Kind: event.FoundInjection, Rule: name, Start: at.Start, End: at.End, Score: score})
	}
	return found
}

func (s signs) breaks(r toolRule) bool {
	return s&r.unless == 0 && !slices.ContainsFunc(r.needs, func(any signs) bool { return s&any == 0 })
}

// sentences splits a definition into sentences, without the white space around them.
func sentences(text string) (all []normal.Span) {
	start := 0
	for i, c := range text {
		_, size := utf8.DecodeRuneInString(text[i:])
		if end := i + size; end == len(text) || endsSentence(text[:i], c, text[end:]) {
			if body := strings.TrimSpace(text[start:end]); body != "" {
				from := start + strings.Index(text[start:end], body)
				all = append(all, normal.Span{Start: from, End: from + len(body)})
			}
			start = end
		}
	}
	return all
}

// endsSentence is false for the full stop of "e.g." and for a line that was only wrapped.
func endsSentence(before string, c rune, after string) bool {
	switch c {
	case '.', '!', '?':
		return after[0] <= ' ' && !strings.Contains(before[max(0, len(before)-2):], ".")
	case '\n':
		inKey := func(c byte) bool { return span.IsLetter(c) || c == '_' }
		line := strings.TrimLeft(after, " \t")
		return !span.IsLower(span.At(line, 0)) || span.At(line, span.Skip(line, 0, inKey)) == ':'
	}
	return c == '。' || c == '！' || c == '？' || c == '।'
}
