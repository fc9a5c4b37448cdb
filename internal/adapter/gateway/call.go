package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
)

// call is a tool call, in a reply or in the history.
type call struct {
	// id ties the call to its result.
	id, tool string
	args     *tree.Node
	// encoded is the node that args were made from, unless they stand in the request as they are.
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
	x.deny(c, d.Decision, err)
	return false
}
