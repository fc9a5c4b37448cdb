// Package console is the web page on which a person reviews runs, watches sessions, answers approvals and
// reviews changed MCP tools. It is static files and a private JSON API. A server's console has all its
// state in the store, so any replica can answer any request.
package console

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

// Path is where the console expects to be mounted.
const Path = "/console/"

//go:embed web
var web embed.FS

// Options say what a console shows, and to whom.
type Options struct {
	Store *store.Store
	// Dirs are the user's. OwnFiles says that Store is that user's own, and that whoever has a token is that
	// user. Only then does a run's page show its diff, lift its blocks, accept its proposals and undo it.
	Dirs     config.Dirs
	OwnFiles bool
	// Reopen, if set, opens the store that has taken the place of one whose files were moved away.
	Reopen func() (*store.Store, error)
	// Exemptions says where a store keeps the exemption of a poisoned tool.
	Exemptions func(*store.Store) pin.Exemptions
	Authorize  Authorize
	// Scorecard measures the shipped policy. It is called once, when a page first needs it.
	Scorecard func() (json.RawMessage, error)
	// Hosts are the names under which the console is reached, beside localhost
	// and IP addresses.
	Hosts []string
}

type console struct {
	Options
	requests  throttle.Limiter
	scorecard func() (json.RawMessage, error)

	acting sync.Mutex

	following sync.Mutex // guards Store and opened
	opened    int
}

// New returns the handler for everything under Path.
func New(o Options) http.Handler { return newConsole(o).routes() }

func newConsole(o Options) *console {
	return &console{Options: o, requests: throttle.Limiter{Rate: requestRate}, scorecard: sync.OnceValues(o.Scorecard)}
}

func (c *console) routes() http.Handler {
	files, _ := fs.Sub(web, "web") // fails only on a bad name

	api := http.NewServeMux()
	api.Handle("GET /api/status", endpoint(c, c.status))
	api.Handle("GET /api/sessions", endpoint(c, c.sessions))
	api.Handle("GET /api/log", endpoint(c, c.log))
	api.Handle("GET /api/timeline", endpoint(c, c.timeline))
	api.Handle("GET /api/step", endpoint(c, c.step))
	api.Handle("GET /api/block", endpoint(c, c.block))
	api.Handle("GET /api/source", endpoint(c, c.source))
	api.Handle("GET /api/approvals", endpoint(c, c.approvals))
	api.Handle("GET /api/approval", endpoint(c, c.approval))
	api.Handle("POST /api/answer", endpoint(c, c.answer))
	api.Handle("GET /api/tools", endpoint(c, c.tools))
	api.Handle("POST /api/tools", endpoint(c, c.acceptTool))
	api.Handle("POST /api/withdraw", endpoint(c, c.withdrawTool))
	api.Handle("GET /api/runs", endpoint(c, c.runs))
	api.Handle("GET /api/run", endpoint(c, c.run))
	api.Handle("GET /api/run/diff", onOwnRun(c, c.diff))
	api.Handle("GET /api/run/undo", onOwnRun(c, c.planUndo))
	api.Handle("POST /api/run/undo", onOwnRun(c, c.undo))
	api.Handle("GET /api/run/proposals", onOwnRun(c, c.proposals))
	api.Handle("POST /api/run/proposals", onOwnRun(c, c.settleProposal))
	api.Handle("POST /api/run/lift", onOwnRun(c, c.lift))
	api.Handle("GET /api/scorecard", endpoint(c, func(*request) (json.RawMessage, error) { return c.scorecard() }))

	mux := http.NewServeMux()
	mux.Handle("/api/", c.authorized(api))
	mux.Handle("/", http.FileServerFS(files))
	return c.browserChecks(http.StripPrefix("/console", mux))
}

// request is an authorized call of the API.
type request struct {
	*http.Request
	// who holds the token.
	who string
	db  *store.Store
	// opened counts the stores before db.
	opened int
}

// refusal is an error that is the caller's fault.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func badRequest(format string, args ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func endpoint[Reply any](c *console, serve func(*request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, _ := r.Context().Value(holderKey{}).(string)
		db, opened, err := c.currentStore(r.Context())
		if err != nil {
			fail(w, err)
			return
		}
		reply, err := serve(&request{r, who, db, opened})
		if err != nil {
			fail(w, err)
			return
		}
		respond(w, http.StatusOK, reply)
	}
}

// currentStore fails rather than give a store that no call reaches any more, which would look like a quiet day.
func (c *console) currentStore(ctx context.Context) (_ *store.Store, opened int, _ error) {
	c.following.Lock()
	defer c.following.Unlock()
	if !c.Store.Moved() {
		return c.Store, c.opened, nil
	}
	if c.Reopen == nil {
		return nil, 0, c.Store.Ping(ctx)
	}
	db, err := c.Reopen()
	if err != nil {
		return nil, 0, fmt.Errorf("%s was moved or deleted, and no new store can be read in its place yet: %w", c.Store, err)
	}
	c.Store, c.opened = db, c.opened+1
	return db, c.opened, nil
}

func respond[Reply any](w http.ResponseWriter, status int, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(reply)
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	switch r, refused := errors.AsType[refusal](err); {
	case refused:
		status = r.status
	case errors.Is(err, store.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, store.ErrSettled), errors.Is(err, record.ErrOutdated):
		status = http.StatusConflict
	}
	respond(w, status, map[string]string{"error": err.Error()})
}

func (r *request) text(name string) string { return r.URL.Query().Get(name) }

// typed returns a parameter that a person typed or pasted.
func (r *request) typed(name string) string { return strings.TrimSpace(r.text(name)) }

// number returns a parameter that counts from 1, or 0 if it is absent.
func (r *request) number(name string) (int64, error) {
	text := r.text(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, badRequest("%s is %.40q, which is not a whole number", name, text)
	}
	return n, nil
}

// maxListed is the length of the longest list.
const maxListed = 1000

// limit returns the parameter "limit", within maxListed.
func (r *request) limit() (int, error) {
	n, err := r.number("limit")
	return int(min(cmp.Or(n, maxListed), maxListed)), err
}

// maxBody is far above the few names that a body holds.
const maxBody = 64 << 10

func decode[Body any](r *request) (body Body, _ error) {
	dec := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBody))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&body); err != nil {
		return body, badRequest("the body must be one JSON object of at most %d KiB: %v", maxBody>>10, err)
	}
	return body, nil
}
