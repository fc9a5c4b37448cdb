// Package daemon carries requests from short-lived hooks and proxies to a [guard.Guard]
// in another process.
//
// [Client] sends them over a Unix socket, or over HTTPS to a server that the user has
// connected to. [Server] answers on a socket, and [Run] is the per-user process that
// Client starts on demand.
package daemon

import (
	"bytes"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/guard"
)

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
	Error    string       `json:"error,omitempty"`
	Retiring bool         `json:"retiring,omitempty"` // nothing was done: ask the next daemon
	Reply    *guard.Reply `json:"reply,omitempty"`
	Status   *Status      `json:"status,omitempty"`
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
