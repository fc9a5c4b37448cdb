//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
	"github.com/cordon/cordon/internal/guard/store/pgtest"
)

// fleet is a store, and an agent's token for the servers on it.
type fleet struct {
	testing.TB
	location, token string
	postgres        *pgtest.Server // nil for SQLite
	client          *http.Client
}

var fleetStores = []string{"sqlite", "postgres"}

func newFleet(tb testing.TB, kind string) *fleet {
	f := &fleet{TB: tb, location: filepath.Join(tb.TempDir(), "fleet.db")}
	f.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: timeLimit}
	if kind == "postgres" {
		var err error
		f.postgres, err = pgtest.New()
		f.must(err)
		tb.Cleanup(func() { f.must(f.postgres.Close()) })
		f.location, err = f.postgres.NewDatabase()
		f.must(err)
	}
	f.token = strings.TrimSpace(f.operate("token", "create", "agent"))
	return f
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// command runs cordon on a machine of its own that knows the store.
func (f *fleet) command(policy string, args ...string) *exec.Cmd {
	home := f.TempDir()
	f.must(os.WriteFile(filepath.Join(home, "cordon.yaml"), []byte(policy), 0o600))
	cmd := exec.Command(filepath.Join(binDir, "cordon"), args...)
	cmd.Env = []string{"CORDON_HOME=" + home, "CORDON_STORE=" + f.location}
	return cmd
}

func (f *fleet) operate(args ...string) string {
	f.Helper()
	out, err := f.command("", args...).CombinedOutput()
	if err != nil {
		f.Fatalf("cordon %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func (f *fleet) open() *store.Store {
	db, err := store.Open(f.location)
	f.must(err)
	f.Cleanup(func() { db.Close() })
	return db
}

// replica is one "cordon serve" of a fleet.
type replica struct {
	*fleet
	url     string
	process *exec.Cmd
	log     bytes.Buffer
	logged  chan struct{}
}

func (f *fleet) serve(policy string) *replica {
	r := &replica{fleet: f, process: f.command(policy, "serve", "--listen", "127.0.0.1:0", "--require-token"), logged: make(chan struct{})}
	stderr, err := r.process.StderrPipe()
	f.must(errors.Join(err, r.process.Start()))
	lines, address := bufio.NewReader(stderr), regexp.MustCompile(`http://127[0-9.:]+`)
	for r.url == "" {
		line, err := lines.ReadString('\n')
		if r.log.WriteString(line); err != nil {
			f.Fatalf("the server ended: %v\n%s", r.process.Wait(), &r.log)
		}
		r.url = address.FindString(line)
	}
	go func() {
		io.Copy(&r.log, lines)
		close(r.logged)
	}()
	f.Cleanup(func() { r.end(syscall.SIGKILL) })
	return r
}

// end returns how the process ended. Only then may its log be read.
func (r *replica) end(signal os.Signal) error {
	r.process.Process.Signal(signal)
	<-r.logged
	return r.process.Wait()
}

func (r *replica) inspect(session string, e event.Event) (d event.Decision, _ error) {
	body, _ := json.Marshal(struct {
		Session   string      `json:"session"`
		Workspace string      `json:"workspace"`
		Event     event.Event `json:"event"`
	}{session, "/home/ann/project", e})
	req, _ := http.NewRequest(http.MethodPost, r.url+"/api/v1/inspect", bytes.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+r.token)
	response, err := r.client.Do(req)
	if err != nil {
		return d, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return d, errors.Join(err, fmt.Errorf("status %d: %s", response.StatusCode, text))
	}
	return d, json.Unmarshal(text, &d)
}

func (r *replica) want(verdict event.Verdict, session string, e event.Event) {
	r.Helper()
	if d, err := r.inspect(session, e); err != nil || d.Verdict != verdict {
		r.Fatalf("%s %s in %s: want %s, got %+v, %v", e.Kind, e.Args, session, verdict, d, err)
	}
}

func (r *replica) isReady() bool {
	response, err := r.client.Get(r.url + "/readyz")
	r.must(err)
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func shellEvent(id, command string) event.Event {
	args, _ := json.Marshal(map[string]string{"command": command})
	return event.Event{Kind: event.ToolCall, Tool: "Bash", CallID: id, Args: args}
}

func pollUntil(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > timeLimit {
			tb.Fatal("still waiting until " + what)
		}
	}
}
