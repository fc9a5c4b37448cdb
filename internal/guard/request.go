package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

// Handler decides requests, several at once. An error means "could not decide",
// and is shown to the user and the model.
type Handler interface {
	Inspect(context.Context, Request) (Reply, error)
}

// MaxRequest is the size of the largest request, in bytes.
const MaxRequest = 64 << 20

// ErrTooLarge is the error for an event beyond MaxRequest.
var ErrTooLarge = fmt.Errorf("the event is larger than %d MiB", MaxRequest>>20)

// Request asks for a decision on each of some events of one session.
type Request struct {
	Session string        `json:"session"`
	Events  []event.Event `json:"events"`

	// Workspace, Home and Protected describe a session that the handler does not
	// have in memory. A handler that knows better ignores them.
	Workspace string   `json:"workspace"`
	Home      string   `json:"home"`
	Protected []string `json:"protected,omitempty"`

	// Vars is a JSON object of the values that rules' conditions read. Only an application
	// sets it, in each request. A supervisor drops it, since the agent could forge it.
	Vars json.RawMessage `json:"vars,omitempty"`
	// EndUser names whom the agent serves, and Traceparent is the W3C header of the
	// application's trace. Both go to the log.
	EndUser     string `json:"end_user,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`

	// Relay is set by the MCP proxy.
	Relay *Relay `json:"relay,omitempty"`

	// Secrets holds the secret variables of the agent's environment, as NAME=VALUE.
	// Any request may be the first that the store takes, so each has them.
	Secrets []string `json:"secrets,omitempty"`

	// WorkspacePolicy is the workspace's policy file, which Client sets for a server.
	WorkspacePolicy []byte `json:"workspace_policy,omitempty"`
	// Missed, which Client sets, says that an earlier result of the session got no reply.
	Missed bool `json:"missed,omitempty"`

	// Client names the sender. Only a server that has checked a token sets it.
	Client string `json:"-"`

	// ViaAPI says that the sender enforces the decisions and handles an ask itself. Only a server sets it.
	ViaAPI bool `json:"-"`

	// AwaitApproval says that the caller cannot put a question to its user. If the
	// policy turns approvals on, or a run's user is at its terminal, an ask then waits
	// for an answer, until shortly before Deadline at most, and comes back as Allow or
	// Deny. If not, the ask comes back at once.
	AwaitApproval bool `json:"await_approval,omitempty"`

	// Asked is the ask that the request's one call has already had. It is not judged and logged again.
	Asked *event.Decision `json:"-"`

	// Deadline is when the hook stops waiting and fails closed.
	Deadline time.Time `json:"deadline,omitzero"`

	answer *Answer // set by Guard.Answer
}

// HasUserPrompt reports whether the user speaks in r.
func (r Request) HasUserPrompt() bool { return slices.ContainsFunc(r.Events, isUserPrompt) }

func isUserPrompt(e event.Event) bool {
	return e.Kind == event.UserPrompt && e.Role != event.RoleOperator && e.Role != event.RoleCustomer &&
		e.Agent == "" && (e.Source.Kind == "" || e.Source.Kind == event.FromUser)
}

// Reply holds a decision for each event of a Request.
type Reply struct {
	Decisions []event.Decision `json:"decisions"`
	// Notices are problems with the set-up, for the user to read.
	Notices []string `json:"notices,omitempty"`
}
