package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard"
)

// call is a tool call, in a reply or in the history.
type call struct {
	// id ties the call to its result.
	id, tool string
	args     *tree.Node
	// encoded is the string that args were read from, if the API sends one.
	encoded *tree.Node
	// unreadable says why a client might run something other than args.
	unreadable error
	// wire is the call's original JSON, which the dialect needs in order to answer it.
	wire *tree.Node
}

var errCutShort = errors.New("the reply ended before the call was complete")

// withArguments reads arguments that come as JSON text.
func (c call) withArguments(encoded *tree.Node) call {
	var err error
	text := encoded.Text()
	c.encoded = encoded
	if c.args, err = tree.Parse([]byte(cmp.Or(strings.TrimSpace(text), "{}"))); err != nil {
		c.args, c.unreadable = tree.String(text), errors.New("its arguments are not valid JSON, or hold a key twice")
	}
	return c
}

func (c call) event() event.Event {
	e := event.Event{Kind: event.ToolCall, Tool: c.tool, CallID: c.id, Args: []byte("{}")}
	if c.args.Exists() {
		e.Args = c.args.Bytes()
	}
	return e
}

// denial is a call that the client does not get.
type denial struct {
	call
	// result is the text for the model, and summary the text for the client.
	result, summary string
	// brief is summary without the target.
	brief string
}

// admit judges a complete call, and reports whether the client may have it.
func (x *exchange) admit(c call) bool {
	if x.out != nil {
		x.out.keepAlive()
	}
	if x.released+len(x.denials) >= maxCalls {
		c.unreadable = fmt.Errorf("the reply has more than %d calls", maxCalls)
	} else if c.tool == "" && c.unreadable == nil {
		c.unreadable = errors.New("it names no tool")
	} else if c.unreadable == nil {
		c.unreadable = effect.CheckArgs(c.args.Bytes())
	}
	var d judgement
	err := c.unreadable
	if err != nil {
		x.logUninspected(event.Deny, c.tool, err.Error())
	} else if d, err = x.session.judge(c); err == nil && (d.Verdict == event.Allow || d.Verdict == event.Ask && x.session.hookAsks()) {
		x.session.release(c, d)
		x.released++
		return true
	}
	x.denials = append(x.denials, deny(c, d.Decision, err))
	return false
}

func deny(c call, d event.Decision, undecided error) denial {
	what := "a call of " + redact.Mask(c.tool)
	if undecided != nil {
		cause := printable.Line(undecided.Error())
		return denial{
			call: c, result: "Cordon could not decide, so this did not run: " + cause + ". This is a fault, not a denial.",
			summary: "Cordon could not decide on " + what + ", so it did not run: " + cause + ".", brief: "Cordon could not decide on " + what + ".",
		}
	}
	if d.Origin != nil { // do not show the injected text again
		d.Reason = strings.TrimSuffix(d.Reason, fmt.Sprintf(": %q", d.Origin.Passage))
	}
	brief := "Cordon blocked " + what
	if d.Rule != "" {
		brief += " (rule " + d.Rule + ")"
	}
	result, summary := guard.Explain(d), brief+": "+strings.TrimSuffix(d.Reason, ".")+"."
	if d.Verdict == event.Ask {
		result = "Not run, because Cordon cannot ask the user through this client. " + result
	}
	if d.Remedy != "" {
		summary += " The user can lift this with: " + d.Remedy
	}
	return denial{c, printable.Line(result), printable.Line(summary), printable.Line(brief) + "."}
}

// notice lists the calls removed from the last reply. The model sees it too, in the client's history.
func (x *exchange) notice() string {
	var lines []string
	for _, d := range x.denials {
		line := d.summary
		if x.released > 0 {
			line = d.brief + " The other calls go ahead; `cordon log` has the details."
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	// A reason can quote the model, and must not make the client fetch an image.
	return escapeMarkup(strings.Join(lines, "\n"))
}
