package guard

import (
	"cmp"
	"fmt"
	"slices"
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
	// Agents cut a long message short, so the remedy comes before the reason, which may quote a page.
	if d.Remedy != "" {
		text += ". Only the user can lift this, in their own terminal: `" + d.Remedy + "`. The reason"
	}
	text += ": " + strings.TrimSuffix(reason, ".") + "."
	if d.Verdict != event.Ask {
		text += " Do not try another way to the same end; tell the user, and go on with the rest of the task."
	}
	return printable.Line(text)
}

// reword makes d's remedy one that works for g's sessions. It may be called twice.
func (g *Guard) reword(d *event.Decision) {
	if g.Reword != nil {
		g.Reword(d)
	}
	words := strings.SplitN(d.Remedy, " ", 3) // cordon, its command, and the rest
	if g.Service == nil || g.Service.Shared == nil || len(words) < 2 || len(words) > 2 && strings.HasPrefix(words[2], "--store ") {
		return
	}
	d.Remedy = strings.Join(slices.Insert(words, 2, "--store", printable.ShellWord(g.Service.Shared.Location())), " ")
}
