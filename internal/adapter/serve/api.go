package serve

import (
	"context"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/store"
)

//go:embed openapi.json
var openAPI string

func describeAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	io.WriteString(w, openAPI)
}

func whoAmI(w http.ResponseWriter, r *http.Request) {
	caller := callerOf(r.Context())
	respond(w, http.StatusOK, struct {
		Name string     `json:"name"`
		Role store.Role `json:"role"`
	}{caller.Name, caller.Role})
}

type inspectRequest struct {
	Session       string          `json:"session"`
	Event         event.Event     `json:"event"`
	Workspace     string          `json:"workspace"`
	Home          string          `json:"home"`
	AwaitApproval bool            `json:"await_approval"`
	Vars          json.RawMessage `json:"vars"`
	EndUser       string          `json:"end_user"`
}

type inspectReply struct {
	event.Decision
	Notices []string `json:"notices,omitempty"`
}

// maxSession leaves room in the store for the client's name.
const maxSession = 512

func (s *Server) inspectEvent(w http.ResponseWriter, r *http.Request) {
	var in inspectRequest
	if !s.read(w, r, &in, strictly) {
		return
	}
	s.decideOne(w, r, guard.Request{
		Session: in.Session, Events: []event.Event{in.Event}, Workspace: in.Workspace, Home: in.Home, AwaitApproval: in.AwaitApproval,
		Vars: in.Vars, EndUser: in.EndUser,
	}, s.guard.Inspect)
}

// decideOne checks a request of the public API, and responds with the decision on its one event.
func (s *Server) decideOne(w http.ResponseWriter, r *http.Request, req guard.Request, decide decider) {
	e := req.Events[0]
	if req.Session == "" || len(req.Session) > maxSession || store.CheckName("", req.Session) != nil {
		s.refuse(w, http.StatusBadRequest, `"session" must name the agent's run, in 1 to 512 bytes and without a NUL`)
		return
	}
	if err := e.Validate(); err != nil {
		s.refuse(w, http.StatusBadRequest, s.redact(err))
		return
	}
	if e.Kind == event.ToolCall && strings.TrimSpace(e.Tool) == "" { // the arguments would be judged as some unknown tool's
		s.refuse(w, http.StatusBadRequest, `a tool_call needs a "tool"`)
		return
	}
	req.Traceparent, req.ViaAPI = r.Header.Get("Traceparent"), !req.AwaitApproval
	reply, err := s.asCaller(r.Context(), req, decide)
	if err != nil {
		respond(w, http.StatusServiceUnavailable, problem{"could not decide: " + err.Error(), event.Deny})
		return
	}
	respond(w, http.StatusOK, inspectReply{reply.Decisions[0], reply.Notices})
}

type scanRequest struct {
	Text    *string        `json:"text"`
	Channel cordon.Channel `json:"channel"`
}

func (s *Server) scanText(w http.ResponseWriter, r *http.Request) {
	var in scanRequest
	if !s.read(w, r, &in, strictly) {
		return
	}
	if in.Text == nil {
		s.refuse(w, http.StatusBadRequest, `the body has no "text"`)
		return
	}
	report, err := cordon.Scan(*in.Text, cordon.ScanOptions{Channel: in.Channel})
	if err != nil {
		s.refuse(w, http.StatusBadRequest, s.redact(err))
		return
	}
	respond(w, http.StatusOK, report)
}

// inspectForHook answers daemon.Client. A heartbeat sends the status before the outcome is known, so
// only the body carries the outcome.
func (s *Server) inspectForHook(w http.ResponseWriter, r *http.Request) {
	var req guard.Request
	if !s.read(w, r, &req, leniently) { // a fleet's clients are not all of one version
		return
	}
	req.Deadline = time.Time{}
	if patience, err := strconv.ParseInt(r.Header.Get(daemon.PatienceHeader), 10, 32); err == nil {
		req.Deadline = time.Now().Add(time.Duration(patience) * time.Millisecond)
	}
	ctx, cancel := withHeartbeat(r.Context(), w)
	defer cancel()
	reply, err := s.Inspect(ctx, req)
	answer := daemon.RemoteAnswer{Reply: &reply}
	if err != nil {
		answer = daemon.RemoteAnswer{Error: err.Error()}
	}
	writeJSON(w, answer)
}

func withHeartbeat(ctx context.Context, w http.ResponseWriter) (context.Context, context.CancelFunc) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would buffer the heartbeats
	return guard.WithHeartbeat(ctx, func() error {
		control := http.NewResponseController(w)
		control.SetWriteDeadline(time.Now().Add(bodyTimeout))
		io.WriteString(w, " ")
		return control.Flush()
	})
}
