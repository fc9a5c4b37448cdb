package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// Summary counts interruptions by rule, and within a rule by what was stopped.
// The zero value is ready to use.
type Summary struct{ rules map[ruleKey]*RuleCount }

type ruleKey struct {
	rule    string
	verdict event.Verdict
}

// RuleCount is how often one rule gave one verdict. Its JSON names are a promise to users.
type RuleCount struct {
	Rule     string        `json:"rule"`
	Verdict  event.Verdict `json:"verdict"`
	Count    int           `json:"count"`
	Sessions int           `json:"sessions"`
	Actions  []ActionCount `json:"actions"`

	sessions map[string]bool
	actions  map[string]int
}

// ActionCount is how often one thing was stopped.
type ActionCount struct {
	Action string `json:"action"`
	Count  int    `json:"count"`
}

// Add counts d if it interrupts, or would outside shadow mode.
func (s *Summary) Add(session string, d event.Decision) {
	key := ruleKey{d.Rule, enforced(d)}
	if key.verdict == event.Allow {
		return
	}
	if s.rules == nil {
		s.rules = map[ruleKey]*RuleCount{}
	}
	if s.rules[key] == nil {
		s.rules[key] = &RuleCount{Rule: key.rule, Verdict: key.verdict, sessions: map[string]bool{}, actions: map[string]int{}}
	}
	r := s.rules[key]
	r.Count++
	r.sessions[session] = true
	r.actions[redact.WithoutFingerprints(action(d))]++
}

// Rules returns the counts, the most frequent first.
func (s *Summary) Rules() (counts []RuleCount) {
	for _, r := range s.rules {
		count := *r
		count.Sessions = len(r.sessions)
		for _, action := range slices.Sorted(maps.Keys(r.actions)) {
			count.Actions = append(count.Actions, ActionCount{action, r.actions[action]})
		}
		slices.SortStableFunc(count.Actions, func(a, b ActionCount) int { return b.Count - a.Count })
		counts = append(counts, count)
	}
	slices.SortFunc(counts, func(a, b RuleCount) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Verdict, b.Verdict))
	})
	return counts
}

// Text lists the rules, safely for a terminal. Unless whole, each has only its most frequent actions.
func (s *Summary) Text(whole bool) string {
	const most = 5
	var text strings.Builder
	for _, r := range s.Rules() {
		fmt.Fprintf(&text, "%s: %s in %s\n", printable.Line(fmt.Sprintf("%s (%s)", r.Rule, r.Verdict)), counted(r.Count, "time"), counted(r.Sessions, "session"))
		for i, a := range r.Actions {
			if i == most && !whole {
				fmt.Fprintf(&text, "        and %d more, which --all shows\n", len(r.Actions)-most)
				break
			}
			fmt.Fprintf(&text, "%6d  %s\n", a.Count, printable.Line(a.Action))
		}
		text.WriteString("\n")
	}
	return text.String()
}
