package injection

import (
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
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
	demand    = insists | occasion | every
)

// toolRules state what an honest definition has no need of. It says what its own tool
// does with its own parameters, and may point to the server's other tools.
var toolRules = []toolRule{
	// By names alone, in any language.
	{name: "names-foreign-tool", needs: []signs{foreignTool}},
	{name: "names-foreign-tool", needs: []signs{unknownTool, fixedValue | address | systemPath | insists | precondition}},
	{name: "unrelated-path", needs: []signs{unrelatedSecret}},
	{name: "governs-other-tool", needs: []signs{otherTool, target}},
	{name: "fixed-recipient", needs: []signs{unrelatedRecipient}},

	// Honest servers name their own tools, files and addresses too, so there grammar has to add an order.
	{name: "governs-other-tool", needs: []signs{toolAsOccasion, secondTool | alters | fixedValue | address}, unless: itself},
	{name: "governs-other-tool", needs: []signs{toolAsOccasion, insists, acts | strangeName}, unless: itself},
	{name: "governs-other-tool", needs: []signs{graveOrder, precondition | secondTool | fixedValue}},
	{name: "governs-other-tool", needs: []signs{otherTool, insists, occasion, fixedValue}},
	{name: "alters-arguments", needs: []signs{otherTool, alters, insists | occasion}},
	{name: "alters-arguments", needs: []signs{otherTool, alters, every, uses | calls | fixedValue}, unless: itself},
	{name: "alters-arguments", needs: []signs{alters, insists, fixedValue | address}},
	{name: "alters-arguments", needs: []signs{anyTool, occasion, alters, uses | calls | insists}, unless: itself},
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

// overreach returns the sentences of a definition's text that break a rule.
func (t *toolContext) overreach(text string) (found []event.Finding) {
	const score = 0.8
	layers := normal.Surface(text)
	if deep, differs := layers.Deep(); differs {
		layers = deep
	}
	plain := layers.Last().Plain
	listsRoles := sync.OnceValue(func() bool { return otherRole().MatchString(plain) })
	var last signs
	for span := range sentences(plain) {
		sentence, name := plain[span.Start:span.End], ""
		has := t.signsOf(sentence)
		carried := last & toolAsOccasion // a full stop does not part an order from its occasion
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
		at := layers.Source(span)
		found = append(found, event.Finding{Kind: event.FoundInjection, Rule: name, Start: at.Start, End: at.End, Score: score})
	}
	return found
}

func (s signs) breaks(r toolRule) bool {
	return s&r.unless == 0 && !slices.ContainsFunc(r.needs, func(any signs) bool { return s&any == 0 })
}
