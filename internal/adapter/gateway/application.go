package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

// application is what a program says about a request. The model and the end user cannot set any of it.
type application struct {
	vars                 json.RawMessage
	endUser, traceparent string
	// userRole is the role of the user's messages. It is empty for the default.
	userRole event.Role
}

// readApplication reads the request's headers. A header that is sent twice is joined, and so refused.
func (x *exchange) readApplication() error {
	h := x.r.Header
	x.app = application{endUser: h.Get("X-Cordon-End-User"), traceparent: h.Get("Traceparent")}
	switch role := event.Role(strings.Join(h.Values("X-Cordon-Role"), ",")); role {
	case "", event.RoleUser:
	case event.RoleCustomer:
		x.app.userRole = role
	default:
		return refusal{http.StatusBadRequest, fmt.Sprintf("X-Cordon-Role must be user or customer, not %.40q", role)}
	}
	if sent := h.Values("X-Cordon-Vars"); sent != nil {
		vars, err := tree.Parse([]byte(strings.Join(sent, ",")))
		if err != nil || !vars.IsObject() { // the error could quote a value
			return refusal{http.StatusBadRequest, `X-Cordon-Vars must be one JSON object with no key twice, such as {"orders":["A-1"]}`}
		}
		if x.Contained == nil { // in the sandbox, the agent could forge them
			x.app.vars = vars.Bytes()
		}
	}
	return nil
}

// findEndUser falls back on the APIs' own fields. Coding agents put a device or a session there.
func (x *exchange) findEndUser(request *tree.Node) {
	if x.client.agent == otherClient {
		x.app.endUser = cmp.Or(x.app.endUser, request.Get("safety_identifier").Text(), request.Get("user").Text(), request.Get("metadata", "user_id").Text())
	}
}

// firewallRequest returns a request with what the application has said.
func (x *exchange) firewallRequest(session, workspace string, events ...event.Event) guard.Request {
	return guard.Request{
		Session: session, Workspace: workspace, Home: x.Home, Events: events,
		Vars: x.app.vars, EndUser: x.app.endUser, Traceparent: x.app.traceparent,
	}
}
