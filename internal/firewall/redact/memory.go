package redact

import (
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/span"
)

// A value is remembered in pieces of bounded length. That bounds the work for
// each byte of a search, and a long secret is still known when it is cut short.
const (
	shortestValue = 6
	longestPiece  = 48
	shortestWord  = 10
)

// Fingerprint recognises a secret, or a piece of a long one, without holding it.
// It means nothing without the key.
type Fingerprint struct {
	// Hash is a keyed hash of the value.
	Hash string `json:"h"`
	// Tag is 24 bits of a keyed rolling hash, which says where to try Hash.
	Tag    uint32 `json:"t"`
	Length int    `json:"n"`
	// Rule is the rule that first found the value.
	Rule string `json:"r"`
}

// memory is a set of fingerprints, arranged for a rolling search.
type memory struct {
	rules   map[string]string // by hash
	tags    map[uint32]bool   // length<<24 | tag
	filter  [1 << 10]uint64   // a bit for the low 16 bits of each tag
	lengths []int             // ascending
	powers  [longestPiece + 1]uint64
}

// Fingerprints returns fingerprints for the secrets among text's findings that
// are not remembered yet. It leaves out a short word or number, such as the
// password "postgres": that turns up everywhere without being a leak, and
// whoever planted it could blank a command out of every later text.
func (r *Redactor) Fingerprints(text string, found []event.Finding) []Fingerprint {
	var prints []Fingerprint
	seen := make(map[string]bool)
	for _, f := range wholeSecrets(text, found) {
		for _, piece := range cut(text[f.Start:f.End]) {
			hash := r.hash(piece)
			if !seen[hash] && (r.memory == nil || r.memory.rules[hash] == "") {
				seen[hash] = true
				prints = append(prints, Fingerprint{Hash: hash, Tag: r.tag(piece), Length: len(piece), Rule: f.Rule})
			}
		}
	}
	return prints
}

// wholeSecrets rejoins the passwords that were reported in pieces, around their
// shell symbols.
func wholeSecrets(text string, found []event.Finding) []event.Finding {
	var whole []event.Finding
	for _, f := range toReplace(text, found) {
		if f.Kind != event.FoundSecret {
			continue
		}
		last := len(whole) - 1
		if last >= 0 && whole[last].Rule == f.Rule && whole[last].End-whole[last].Start < longestPiece &&
			span.All(text[whole[last].End:f.Start], secret.IsSymbol) {
			if isDistinctive(text[f.Start:f.End]) || isDistinctive(text[whole[last].Start:whole[last].End]) {
				// They may be two secrets in a list: know each alone as well.
				whole = append(whole, f, whole[last])
				last += 2
			}
			whole[last].End = f.End
		} else {
			whole = append(whole, f)
		}
	}
	return whole
}

// cut returns the pieces by which value is remembered. The last overlaps the one
// before it, so that none is short.
func cut(value string) []string {
	var pieces []string
	for at := 0; at < len(value); at += longestPiece {
		end := min(at+longestPiece, len(value))
		if piece := value[max(0, end-longestPiece):end]; isDistinctive(piece) {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

func isDistinctive(value string) bool {
	if len(value) < shortestValue || span.All(value, func(c byte) bool { return c == value[0] }) {
		return false
	}
	isWord := span.IsLetter(value[0]) && span.All(value[1:], span.IsLower) || span.All(value, span.IsUpper)
	return len(value) >= shortestWord || !isWord && !span.All(value, span.IsDigit)
}

// Remember makes Find report the values of prints wherever they appear. A value
// keeps the rule with which it was first remembered.
func (r *Redactor) Remember(prints ...Fingerprint) {
	for _, p := range prints {
		if p.Length < shortestValue || p.Length > longestPiece {
			continue // Fingerprints made no such thing, so it matches nothing
		}
		if r.memory == nil {
			r.memory = newMemory(r.base())
		}
		m := r.memory
		if m.rules[p.Hash] == "" {
			m.rules[p.Hash] = p.Rule
		}
		m.tags[uint32(p.Length)<<24|p.Tag] = true
		m.filter[uint16(p.Tag)/64] |= 1 << (p.Tag % 64)
		if i, known := slices.BinarySearch(m.lengths, p.Length); !known {
			m.lengths = slices.Insert(m.lengths, i, p.Length)
		}
	}
}

func newMemory(base uint64) *memory {
	m := &memory{rules: make(map[string]string), tags: make(map[uint32]bool)}
	m.powers[0] = 1
	for i := range longestPiece {
		m.powers[i+1] = m.powers[i] * base
	}
	return m
}

func (r *Redactor) hash(value string) string {
	return hex.EncodeToString(r.sum(forFingerprint, value)[:12])
}

func (r *Redactor) base() uint64 { return binary.BigEndian.Uint64(r.sum(forRollingBase, "")) | 1 }

func (r *Redactor) tag(value string) uint32 {
	base, rolling := r.base(), uint64(0)
	for i := range len(value) {
		rolling = (rolling + uint64(value[i])) * base
	}
	return uint32(rolling >> 40)
}

// No remembered value holds white space, a double quote or a byte beyond ASCII.
func mayBeInValue(c byte) bool { return c > ' ' && c != '"' && c <= '~' }

// findRemembered finds the remembered values in text. Only words that are long enough are hashed.
func (r *Redactor) findRemembered(text string) []event.Finding {
	m := r.memory
	if m == nil {
		return nil
	}
	var found []event.Finding
	var prefixes [64]uint64 // the rolling hash at each of the latest offsets
	for end, base := 0, m.powers[1]; end < len(text); {
		start := span.NextRun(text, end, m.lengths[0], mayBeInValue)
		rolling := uint64(0)
		for end, prefixes[start&63] = start, 0; end < len(text) && mayBeInValue(text[end]); {
			rolling = (rolling + uint64(text[end])) * base
			end++
			prefixes[end&63] = rolling
			for _, n := range m.lengths {
				if n > end-start {
					break
				}
				tag := uint32((rolling - prefixes[(end-n)&63]*m.powers[n]) >> 40)
				if m.filter[uint16(tag)/64]&(1<<(tag%64)) != 0 && m.tags[uint32(n)<<24|tag] {
					found = r.confirm(found, text, end-n, end)
				}
			}
		}
	}
	return join(span.Disjoint(found))
}

// confirm adds text[start:end] to found if it is a remembered value.
func (r *Redactor) confirm(found []event.Finding, text string, start, end int) []event.Finding {
	rule := r.memory.rules[r.hash(text[start:end])]
	if rule == "" {
		return found
	}
	for from, to := range secret.Pieces(text, start, end) {
		if last := len(found) - 1; last >= 0 && found[last].Rule == rule && found[last].Start <= from && from <= found[last].End {
			found[last].End = max(found[last].End, to)
		} else {
			found = append(found, event.Finding{Kind: event.FoundSecret, Rule: rule, Start: from, End: to, Score: 1})
		}
	}
	return found
}
