package guard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
)

// Explain words a block for the model, and for an ask for the user too.
func Explain(d event.Decision) string {
	text := "Cordon denied this"
	if d.Verdict == event.Ask {
		text = "Cordon needs the user's approval for this"
	}
	if d.Rule != "" {
		text += " (rule " + d.Rule + ")"
	}
	reason := cmp.Or(d.Reason, "no reason was given")
	if d.Origin != nil && d.Verdict == event.Deny { // the model need not read the attack again
		reason = strings.TrimSuffix(reason, fmt.Sprintf(": %q", d.Origin.Passage))
	}
	text += ": " + strings.TrimSuffix(reason, ".") + "."
	if d.Verdict != event.Ask {
		text += " Do not try another way to the same end; tell the user, and go on with the rest of the task."
	}
	if d.Remedy != "" {
		text += " Only the user can lift this, in their own terminal: " + d.Remedy
	}
	return printable.Line(text)
}
