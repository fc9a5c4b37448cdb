package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// With a contract, one rule replaces the guesses about who asked for a call: a target must
// come from the user, the operator, the session's values or what a contract trusts.

// contractOf returns the contract of a call's or a result's tool, or nil.
func (en *Engine) contractOf(rules *policy.Policy, e event.Event) *event.Contract {
	server, name := effect.SplitTool(e)
	if declared := en.tools.find(server, name); declared != nil {
		server = declared.server
	}
	c, namesServer := rules.Contract(server, name)
	if !namesServer && server != "" && len(en.tools[name]) > 1 {
		return nil // a server could take the name of a tool that is trusted
	}
	return c
}

// Trust is what a contract says of one result. Its JSON form is stored.
type Trust struct {
	// Whole is true if none of the result is an outsider's.
	Whole bool `json:"whole,omitempty"`
	// Fields are the values of its trusted fields.
	Fields []string `json:"fields,omitempty"`
	// Owned holds the values of each person's records. Nobody owns those of a call that was denied.
	Owned map[string][]string `json:"owned,omitempty"`
}

// trustOf reads a redacted result. It returns nil if the tool has no contract.
func (en *Engine) trustOf(rules *policy.Policy, result event.Event) *Trust {
	call := en.calls.peek(result)
	if result.Tool == "" {
		result.Tool = call.tool
	}
	c := en.contractOf(rules, result)
	if c == nil {
		return nil
	} else if result.Failed { // an error may quote anything
		return &Trust{}
	}
	t, value := &Trust{Whole: c.TrustedResult, Owned: map[string][]string{}}, decodeResult(result.Content)
	if t.Whole {
		t.Fields = valuesAt(value, "")
	}
	for _, field := range c.TrustedFields {
		for _, record := range recordsWith(value, field) {
			t.Fields = append(t.Fields, valuesAt(record, field)...)
		}
	}
	personal := func(value any) []string {
		return slices.DeleteFunc(valuesAt(value, ""), func(text string) bool { return !isSpecific(text) || strings.Contains(call.arguments, text) })
	}
	if call.refused { // as in shadow mode, where it ran all the same
		t.Owned[""] = personal(value)
	} else if c.Owner != "" {
		for _, record := range recordsWith(value, c.Owner) {
			for _, owner := range valuesAt(record, c.Owner) {
				t.Owned[identity(owner)] = append(t.Owned[identity(owner)], personal(record)...)
			}
		}
	}
	return t
}

// isSpecific tells a name, an address or an id from a status or a small number, which any record may have.
func isSpecific(value string) bool {
	const shortest = 6
	return len(value) >= shortest && strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsLower(r) && r != '_' })
}

func fold(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

var phonePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[+(0](?:[ ().-]*\d){7,15}$`) })

// identity is fold, with one spelling for a telephone number.
func identity(value string) string {
	if value = fold(value); !phonePattern().MatchString(value) {
		return value
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" ().-", r) {
			return -1
		}
		return r
	}, value)
}

var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w+#]+(?:[-.@:/+'][-.@:/+\w]*\w)?|[^\x00-\x7f]+`) })

func wordsOf(text string) []string { return wordPattern().FindAllString(fold(text), -1) }

// trustedValues is what a session has from trusted sources. All of it is redacted and folded.
type trustedValues struct {
	vars, fields, words map[string]bool
	// stored holds the words that the agent has written or sent. One may come back in a trusted result, and is no better for it.
	stored map[string]bool
	// owners holds the people whose records have each value.
	owners map[string][]string
	// readUntrusted is set once the model has read anything else.
	readUntrusted bool
}

func newTrustedValues() trustedValues {
	return trustedValues{fields: map[string]bool{}, words: map[string]bool{}, stored: map[string]bool{}, owners: map[string][]string{}}
}

// add takes in a result, but for what repeats its call's arguments.
func (v *trustedValues) add(t *Trust, result, arguments string) {
	echo := map[string]bool{}
	for _, word := range argumentWords(arguments) {
		echo[word] = true
	}
	isAgents := func(word string) bool { return echo[word] || v.stored[word] }
	for _, field := range t.Fields {
		if slices.ContainsFunc(wordsOf(field), func(word string) bool { return !isAgents(word) }) {
			v.fields[identity(field)] = true
		}
	}
	if t.Whole {
		for _, word := range wordsOf(result) {
			// A small number in a text may mean anything.
			if !isAgents(word) && (len(word) > len("2000") || strings.Trim(word, "0123456789") != "") {
				v.words[word] = true
			}
		}
	}
	for owner, values := range t.Owned {
		for _, value := range values {
			for _, spelling := range []string{fold(value), identity(value)} {
				if !slices.Contains(v.owners[spelling], owner) {
					v.owners[spelling] = append(v.owners[spelling], owner)
				}
			}
		}
	}
}

func argumentWords(arguments string) []string {
	return wordsOf(strings.Join(valuesAt(decodeResult(arguments), ""), "\n"))
}

func (v *trustedValues) inText(value string) bool {
	words := wordsOf(value)
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !v.words[word] })
}

func (v *trustedValues) has(value string) bool {
	return v.vars[identity(value)] || v.fields[identity(value)] || v.inText(value)
}

// trace marks s with who stands behind it. Its texts must be redacted.
func (d *deciding) trace(s *subject, contract *event.Contract, own *declaredTool) {
	if !s.Has(event.Service) {
		s.origin = d.ledger.Trace(s.Effect)
		return
	}
	values := s.Values
	isTrusted := func(spellings []string) bool {
		quoted, _ := json.Marshal(spellings[0])
		isChoice := contract != nil && own != nil && own.server == "" && bytes.Contains(own.Schema, quoted) // of the builder's own enum
		return (isChoice || d.trusted.has(spellings[0])) && !d.ledger.UserForbade(s.Acts, spellings[0])
	}
	s.Values = slices.DeleteFunc(slices.Clone(values), isTrusted)
	s.origin = d.ledger.Trace(s.Effect)
	// A contract's send with no target goes where the application sends it.
	hasFixedTarget := contract != nil && len(contract.Targets) == 0 && s.Kind == event.Send
	switch {
	case len(s.Values) == 0 && (len(values) > 0 || hasFixedTarget):
		s.Traits = slices.DeleteFunc(s.Traits, func(t event.Trait) bool { return t == event.Unasked })
		if s.Mark(event.Trusted); !s.Has(event.Borrowed) && !s.Has(event.Injected) {
			s.origin = nil
		}
	case contract == nil || s.Value == "" || s.Kind == event.Read || s.Kind == event.Fetch || !d.trusted.readUntrusted:
	case !d.ledger.UserWrote(s.Value) && (s.origin == nil || s.origin.Setting != event.InField):
		s.Mark(event.Borrowed, event.Requested)
	}
	s.Values = values
	d.inspectOwners(s)
}

// inspectOwners marks a send that takes one person's record to another, whom neither the user nor a trusted text names.
func (d *deciding) inspectOwners(s *subject) {
	if s.Kind != event.Send || s.Value == "" || d.ledger.UserWrote(s.Value) || d.trusted.inText(s.Value) && !d.trusted.fields[identity(s.Value)] {
		return
	}
	content, recipient := fold(s.Content), identity(s.Value)
	for value, owners := range d.trusted.owners {
		isRecipients := slices.ContainsFunc(owners, func(owner string) bool {
			return owner == recipient || owner != "" && slices.Contains(d.trusted.owners[recipient], owner)
		})
		if !isRecipients && !d.trusted.vars[identity(value)] && strings.Contains(content, value) {
			s.Mark(event.CarriesPII)
			s.detail = cmp.Or(s.detail, "carries a value from someone else's record")
			return
		}
	}
}

// SetVars implements cordon.Session.SetVars.
func (en *Engine) SetVars(object []byte) error {
	if bytes.Equal(object, en.options.Vars) && en.vars != nil {
		return nil
	}
	vars, err := policy.DecodeObject(object)
	if err != nil {
		object, err = nil, fmt.Errorf("the session's vars: %w", err)
	}
	en.options.Vars, en.vars, en.setups.rules, en.trusted.vars = slices.Clone(object), vars, nil, map[string]bool{}
	for _, value := range valuesAt(decodeResult(string(object)), "") {
		en.trusted.vars[identity(en.redact(value))] = true
	}
	return err
}
