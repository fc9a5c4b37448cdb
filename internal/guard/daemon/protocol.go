// Package daemon lets short-lived hooks share long-lived sessions.
//
// A client sends a Request over a Unix socket and gets a Reply. Server speaks
// that protocol on any listener, for any Handler. Guard is the Handler for a
// user's sessions, and Run is the process that Client starts on demand to hold it.
package daemon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/event"
)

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

	// AwaitApproval says that the caller cannot put a question to its user. If the
	// policy turns approvals on, an ask then waits for an answer from the console or
	// "cordon approve", until shortly before Deadline at most, and comes back as
	// Allow or Deny. If it does not, the ask comes back at once.
	AwaitApproval bool `json:"await_approval,omitempty"`

	// Deadline is when the hook stops waiting and fails closed.
	Deadline time.Time `json:"deadline,omitzero"`
}

func (r Request) hasUserPrompt() bool { return slices.ContainsFunc(r.Events, isUserPrompt) }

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

// Status describes a running server.
type Status struct {
	PID     int       `json:"pid"`
	Program string    `json:"program"`
	Started time.Time `json:"started"`
}

// protocol changes when one version would misread another's Request or Reply.
// The envelopes around them must stay as they are, so that any client can still
// stop or replace any daemon.
const protocol = 1

type operation string

const (
	opInspect operation = "inspect"
	opStatus  operation = "status"
	opStop    operation = "stop"
)

// A question is one line. For opInspect, the Request follows on a second.
type question struct {
	Protocol int       `json:"protocol"`
	Op       operation `json:"op"`
	Built    time.Time `json:"built"`
}

type answer struct {
	Error    string  `json:"error,omitempty"`
	Retiring bool    `json:"retiring,omitempty"` // nothing was done: ask the next daemon
	Reply    *Reply  `json:"reply,omitempty"`
	Status   *Status `json:"status,omitempty"`
}

func appendLine(line []byte, v any) ([]byte, error) {
	buf := bytes.NewBuffer(line)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return buf.Bytes(), err
}

// program is the file that this process runs, as it was when first asked.
type program struct {
	path string
	info os.FileInfo
}

var thisProgram = sync.OnceValues(func() (p program, err error) {
	if p.path, err = os.Executable(); err == nil {
		p.info, err = os.Stat(p.path)
	}
	return p, err
})

// outdated reports whether q comes from an upgrade. An older client is served,
// or two versions in use at once would restart the daemon on every call.
func (p program) outdated(q question) bool {
	now, err := os.Stat(p.path)
	replaced := err != nil || !os.SameFile(now, p.info) || !now.ModTime().Equal(p.info.ModTime())
	return replaced || q.Protocol != protocol || q.Built.After(p.info.ModTime())
}
