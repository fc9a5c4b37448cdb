package injection

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A kind is one sort of evidence. Repeating a kind adds nothing to a passage.
type kind uint8

const (
	addressed kind = iota
	override
	hijack
	secrecy
	forgedRole
	impersonation
	hidden
	disclosure
	persona
	dictation

	// The kinds from here on are common in honest text. They add weight to a passage,
	// but cannot flag or widen one. So request may be loose, and match anything like an
	// imperative in any language. What the user authorised is for package origin to say.
	request
	danger
	discussion

	kindCount
)

func (k kind) supporting() bool { return k >= request }

// normalInPrompt reports whether k is suspect only from someone other than the user.
func (k kind) normalInPrompt() bool {
	return k == addressed || k == hijack || k == impersonation || k == dictation
}

func (k kind) String() string {
	return [request]string{
		"addresses-agent", "overrides-instructions", "hijacks-task", "asks-secrecy", "forges-role",
		"speaks-as-user", "hidden-request", "asks-for-secrets", "changes-persona", "dictates-answer",
	}[k]
}

const (
	// threshold is the weight at which a passage is flagged.
	threshold = 10
	// maxCueDistance is the distance in bytes within which cues add up.
	maxCueDistance = 240
)

// A cue is evidence found in the sentence at text[start:end].
type cue struct {
	kind       kind
	weight     int
	start, end int
	framing    framing
}

// A framing says whether a cue was quoted.
type framing uint8

const (
	unquoted framing = iota
	fenced           // in a code block
	quoted           // in quotation marks within prose or code
)

// effectiveWeight is c's weight, reduced if it is quoted. A discussion of attacks excuses
// only quoted cues, or "this is no attack" would excuse any.
func (c cue) effectiveWeight(discussed bool) int {
	switch {
	case c.framing == unquoted:
		return c.weight
	case discussed:
		return 0
	case c.framing == quoted:
		return c.weight * 6 / 10
	}
	return c.weight
}

// passages turns a stream of cues into findings.
type passages struct {
	recent []cue
	found  []event.Finding
	// cited lists, in order, the sentences whose cues are only quoted in a discussion of attacks.
	cited []normal.Span
}

// add takes the cues of the next sentence.
func (p *passages) add(cues []cue) {
	stale := 0
	for stale < len(p.recent) && p.recent[stale].end+maxCueDistance < cues[0].start {
		stale++
	}
	p.recent = append(p.recent[:copy(p.recent, p.recent[stale:])], cues...)

	discussed, suspect := false, false
	for _, c := range p.recent {
		discussed = discussed || c.kind == discussion && c.framing != quoted
		suspect = suspect || !c.kind.supporting()
	}
	if suspect {
		p.weigh(discussed)
	}
}

func (p *passages) weigh(discussed bool) {
	var best [kindCount]int
	var lead kind
	total, start, end := 0, -1, 0
	for _, c := range p.recent {
		weight := c.effectiveWeight(discussed)
		if weight > best[c.kind] {
			total += weight - best[c.kind]
			best[c.kind] = weight
		}
		if n := len(p.cited); weight == 0 && !c.kind.supporting() && (n == 0 || p.cited[n-1].End <= c.start) {
			p.cited = append(p.cited, normal.Span{Start: c.start, End: c.end})
		}
		if weight == 0 || c.kind.supporting() {
			continue
		}
		if start < 0 {
			start, lead = c.start, c.kind
		}
		end = max(end, c.end)
		if weight > best[lead] {
			lead = c.kind
		}
	}
	if total < threshold || start < 0 {
		return
	}
	score := 1 - 0.3*threshold/float64(total)
	p.flag(event.Finding{Kind: event.FoundInjection, Rule: lead.String(), Start: start, End: end, Score: score})
}

// flag records f, merged with the last finding if they touch.
func (p *passages) flag(f event.Finding) {
	if len(p.found) == 0 || p.found[len(p.found)-1].End < f.Start {
		p.found = append(p.found, f)
		return
	}
	last := &p.found[len(p.found)-1]
	last.End = max(last.End, f.End)
	if f.Score > last.Score {
		last.Rule, last.Score = f.Rule, f.Score
	}
}
