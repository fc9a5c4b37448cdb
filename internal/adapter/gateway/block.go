package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard"
)

// report tells the application what a turn withheld. Its JSON is public.
type report struct {
	// Blocked lists the calls of every attempt, and WithheldTools the definitions that the model did not get.
	Blocked       []block `json:"blocked,omitempty"`
	WithheldTools []block `json:"withheld_tools,omitempty"`
}

// block is one call or tool that was withheld.
type block struct {
	Tool    string        `json:"tool"`
	CallID  string        `json:"call_id,omitempty"`
	Verdict event.Verdict `json:"verdict"`
	Rule    string        `json:"rule"`
	Reason  string        `json:"reason"`
	Remedy  string        `json:"remedy,omitempty"`
}

// undecided is a block's verdict when the firewall gave none.
const undecided event.Verdict = "undecided"

func blockOf(tool string, d event.Decision) block {
	if d.Origin != nil { // do not show the injected text again
		d.Reason = strings.TrimSuffix(d.Reason, fmt.Sprintf(": %q", d.Origin.Passage))
	}
	return block{Tool: tool, Verdict: d.Verdict, Rule: d.Rule, Reason: d.Reason, Remedy: d.Remedy}
}

func (r report) isEmpty() bool { return len(r.Blocked)+len(r.WithheldTools) == 0 }

// addTo puts the report into a reply or an event, unless it is empty.
func (r report) addTo(doc *tree.Node) {
	if !r.isEmpty() {
		encoded, _ := json.Marshal(r)
		parsed, _ := tree.Parse(encoded)
		doc.Set("cordon", parsed)
	}
}

// audience is who reads the model's words. The model may repeat whatever it is told, so this also limits that.
type audience int

const (
	// ownUser runs the agent, and can run a remedy.
	ownUser audience = iota
	// appUser uses an application, which gets the remedy in the report.
	appUser
	// customer is not shown the policy either.
	customer
)

func (x *exchange) audience() audience {
	switch {
	case x.app.userRole == event.RoleCustomer:
		return customer
	case x.Contained != nil || x.client.agent != otherClient:
		return ownUser
	}
	return appUser
}

// denial is a call that the client does not get.
type denial struct {
	call
	block
	// result is the text for the model.
	result string
}

// deny withholds a call, because of d or else of a fault.
func (x *exchange) deny(c call, d event.Decision, fault error) {
	b := blockOf(c.tool, d)
	if fault != nil {
		b = block{Tool: c.tool, Verdict: undecided, Reason: printable.Line(fault.Error())}
	}
	b.CallID = c.id
	if given := functionCall(c.wire); x.provider == geminiAPI {
		b.CallID = given.Get("id").Text()
	}
	x.report.Blocked = append(x.report.Blocked, b)
	x.denials = append(x.denials, denial{c, b, x.masker.mask(b.forModel(x.audience()))})
}

func (b block) forModel(to audience) string {
	d := event.Decision{Verdict: b.Verdict, Rule: b.Rule, Reason: b.Reason}
	if to == ownUser {
		d.Remedy = b.Remedy
	}
	switch {
	case b.Verdict == undecided && to == customer:
		return "Cordon could not decide, so this did not run. This is a fault, not a denial."
	case b.Verdict == undecided:
		return "Cordon could not decide, so this did not run: " + b.Reason + ". This is a fault, not a denial."
	case b.Verdict == event.Ask && to == customer:
		return printable.Line("Not run: " + strings.TrimSuffix(b.Reason, ".") + ". It needs approval from staff, which the customer cannot give.")
	case b.Verdict == event.Ask:
		return "Not run, because Cordon cannot ask the user through this client. " + guard.Explain(d)
	}
	return guard.Explain(d)
}

// forReader words a block for the reply's text. Beside other calls it leaves out the target, since the model reads on.
func (b block) forReader(to audience, besideOthers bool) string {
	head := "Cordon blocked a call of " + redact.Mask(b.Tool)
	if b.Verdict == undecided {
		head = "Cordon could not decide on a call of " + redact.Mask(b.Tool)
	} else if b.Rule != "" {
		head += " (rule " + b.Rule + ")"
	}
	switch {
	case to == customer && besideOthers:
		return "One of these steps could not be carried out."
	case to == customer:
		return "Sorry, that could not be carried out."
	case besideOthers && to == ownUser:
		return head + ". The other calls go ahead; `cordon log` has the details."
	case besideOthers:
		return head + ". The other calls go ahead."
	case b.Verdict == undecided:
		return head + ", so it did not run: " + b.Reason + "."
	}
	text := head + ": " + strings.TrimSuffix(b.Reason, ".") + "."
	if to == ownUser && b.Remedy != "" {
		text += " The user can lift this with: " + b.Remedy
	}
	return text
}

// notice lists the calls removed from the last reply. The model sees it too, in the client's history.
// It is empty if the client parses the reply's text.
func (x *exchange) notice() string {
	if x.structured {
		return ""
	}
	var lines []string
	for _, d := range x.denials {
		if line := printable.Line(d.forReader(x.audience(), x.released > 0)); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	// A reason can quote the model, and must not make the client fetch an image.
	return escapeMarkup(strings.Join(lines, "\n"))
}

// refusalText goes with a refusal, in the APIs that take one.
const refusalText = "The request could not be carried out."

// refuses reports whether the turn ends in the API's own form of refusal: the client expects
// structured output, and the model has made only denied calls.
func (x *exchange) refuses() bool { return x.structured && x.released == 0 && len(x.denials) > 0 }
