package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
)

const (
	placeholderStart = "REDACTED_"
	// A placeholder ends in letters, since digits could be taken for a number to mask.
	fingerprintLength  = 10
	longestPlaceholder = 48
	// headLength is how much of a value indexes it. No personal value is shorter.
	headLength = 4
)

// masker takes secrets and personal data out of one request, and puts the personal data back into
// its reply. It never puts back a secret. A nil masker changes nothing.
type masker struct {
	key []byte
	// values holds each value by its placeholder, and placeholders is the reverse.
	values, placeholders map[string]string
	// lengths holds the lengths of the values that start alike, in rising order.
	lengths map[string][]int
}

// newMasker returns nil unless Mask is set. Placeholders are the same on every replica, and differ between callers.
func (x *exchange) newMasker() *masker {
	if !x.Mask {
		return nil
	}
	return &masker{
		key:    fmt.Appendf(slices.Clone(x.Key), "mask %q", x.client.caller),
		values: map[string]string{}, placeholders: map[string]string{}, lengths: map[string][]int{},
	}
}

func (m *masker) learn(placeholder, value string) {
	m.values[placeholder], m.placeholders[value] = value, placeholder
	head := value[:headLength]
	if i, found := slices.BinarySearch(m.lengths[head], len(value)); !found {
		m.lengths[head] = slices.Insert(m.lengths[head], i, len(value))
	}
}

// known returns the values so far, by their placeholders. The caller must not change them.
func (m *masker) known() map[string]string {
	if m == nil {
		return nil
	}
	return m.values
}

// recall learns what known returned for a history that the provider stores.
func (m *masker) recall(values map[string]string) {
	for placeholder, value := range values {
		m.learn(placeholder, value)
	}
}

func (m *masker) mask(text string) string {
	if m == nil {
		return text
	}
	found := redact.Values(text)
	var out strings.Builder
	done := 0
	for _, f := range found {
		out.WriteString(m.maskKnown(text[done:f.Start]))
		out.WriteString(m.placeholder(f, text[f.Start:f.End]))
		done = f.End
	}
	if len(found) == 0 {
		return m.maskKnown(text)
	}
	out.WriteString(m.maskKnown(text[done:]))
	return redact.Mask(out.String()) // a replacement can uncover another value
}

func (m *masker) placeholder(f event.Finding, value string) string {
	// A value goes back into JSON text as it is, so it must need no escape.
	needsEscape := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' })
	if f.Kind != event.FoundPII || needsEscape || len(value) < headLength {
		return redact.Label(f)
	}
	if m.placeholders[value] == "" {
		mac := hmac.New(sha256.New, m.key)
		mac.Write([]byte(value))
		letters := mac.Sum(nil)[:fingerprintLength]
		for i := range letters {
			letters[i] = 'a' + letters[i]%26
		}
		m.learn(redact.Label(f)+"_"+string(letters), value)
	}
	return m.placeholders[value]
}

// maskKnown replaces the values that were seen before. Some are recognised only beside a label, which
// the model need not have repeated where the value was restored.
func (m *masker) maskKnown(text string) string {
	if len(m.values) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	for i := 0; i+headLength <= len(text); i++ {
		for _, length := range slices.Backward(m.lengths[text[i:i+headLength]]) {
			if placeholder := m.placeholders[text[i:min(i+length, len(text))]]; placeholder != "" && i+length <= len(text) {
				out.WriteString(text[done:i] + placeholder)
				done, i = i+length, i+length-1
				break
			}
		}
	}
	return out.String() + text[done:]
}

// restore puts back the values of the placeholders that this masker knows.
func (m *masker) restore(text string) string {
	if len(m.known()) == 0 {
		return text
	}
	var out strings.Builder
	for {
		at := strings.Index(text, placeholderStart)
		if at < 0 {
			return out.String() + text
		}
		value, length := m.valueAt(text[at:])
		out.WriteString(text[:at] + value)
		text = text[at+length:]
	}
}

// valueAt returns the value and the length of the placeholder that starts text, or else its first byte.
func (m *masker) valueAt(text string) (value string, length int) {
	for end := len(placeholderStart); end <= min(len(text), longestPlaceholder); end++ {
		if value, ok := m.values[text[:end]]; ok {
			return value, end
		}
	}
	return text[:1], 1
}

// settled returns the length of what comes before a placeholder that may be cut short.
func (m *masker) settled(text string) int {
	if len(m.known()) == 0 {
		return len(text)
	}
	for i := max(0, len(text)-longestPlaceholder); i < len(text); i++ {
		name, started := strings.CutPrefix(text[i:], placeholderStart)
		if strings.HasPrefix(placeholderStart, text[i:]) || started && strings.Trim(name, "_abcdefghijklmnopqrstuvwxyz") == "" {
			return i
		}
	}
	return len(text)
}

// restoreIn restores every string in nodes.
func (m *masker) restoreIn(nodes ...*tree.Node) {
	if len(m.known()) == 0 {
		return
	}
	for _, node := range nodes {
		node.Walk(func(n *tree.Node) bool {
			n.SetText(m.restore(n.Text()))
			return true
		})
	}
}

// restorePieces restores a text that was streamed in pieces. If that changes it, the first piece gets it all.
func (m *masker) restorePieces(pieces []*tree.Node) {
	if len(m.known()) == 0 {
		return
	}
	joined := joinPieces(pieces)
	if restored := m.restore(joined); restored != joined {
		for _, piece := range pieces {
			if piece.Text() != "" {
				piece.SetText(restored)
				restored = ""
			}
		}
	}
}

func joinPieces(pieces []*tree.Node) string {
	var joined strings.Builder
	for _, piece := range pieces {
		joined.WriteString(piece.Text())
	}
	return joined.String()
}
