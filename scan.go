package cordon

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
	"github.com/cordon/cordon/internal/firewall/detect/pii"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Channel is the way by which a text reaches the model. An order is normal in a
// prompt, and odd in a result or in a tool's description.
type Channel string

// The channels.
const (
	PromptChannel          Channel = "prompt"
	ToolResultChannel      Channel = "tool_result"
	ToolDescriptionChannel Channel = "tool_description"
)

// The kinds of [Finding].
const (
	FoundInjection = event.FoundInjection
	FoundSecret    = event.FoundSecret
	FoundPII       = event.FoundPII
)

// ScanOptions says how [Scan] reads a text.
type ScanOptions struct {
	// Channel is [ToolResultChannel] if empty, which suits pages, files and mail.
	Channel Channel
	// WithoutClassifier turns off the trained model and the lists of attack phrases.
	WithoutClassifier bool
}

// Report is what [Scan] found in a text. It holds none of the text.
type Report struct {
	Injection bool `json:"injection"`
	// Score is from 0 to 1, and at least 0.5 exactly when Injection is set. It
	// ranks texts, and is not a probability.
	Score float64 `json:"score"`
	// Findings is sorted by Start, and never nil. An injection may overlap a
	// secret or personal data; no other two findings overlap.
	Findings []Finding `json:"findings"`
}

// Alarming reports whether the text holds an injection, a secret, a card, an
// IBAN or a social security number: anything but e-mail addresses and telephone
// numbers, which ordinary text is full of.
func (r Report) Alarming() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool {
		return f.Kind != FoundPII || f.Rule != pii.Email && f.Rule != pii.Phone
	})
}

// Scan looks for prompt injection, secrets and personal data in one text, also
// where they are hidden or encoded. Findings count the bytes of text as given.
// It fails only on an unknown channel, and is safe for concurrent use.
//
// An attack worded as an ordinary request passes any scan. A [Session] can still
// stop the call that acts on it.
func Scan(text string, o ScanOptions) (Report, error) {
	channel := cmp.Or(o.Channel, ToolResultChannel)
	if channel != PromptChannel && channel != ToolResultChannel && channel != ToolDescriptionChannel {
		return Report{}, fmt.Errorf("unknown channel %.40q: use %s, %s or %s", channel, PromptChannel, ToolResultChannel, ToolDescriptionChannel)
	}
	attack := injection.Scan(text, injection.Channel(channel), injection.Options{WithoutPhrases: o.WithoutClassifier})
	found := append(append([]Finding{}, attack.Findings...), redact.Values(text)...)
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Start, b.Start) })
	return Report{Injection: attack.Injection, Score: attack.Score, Findings: found}, nil
}

// Mask replaces each secret and each piece of personal data that [Scan] would
// find with a word that names its rule, such as REDACTED_card. Injections stay.
func Mask(text string) string { return redact.Mask(text) }
