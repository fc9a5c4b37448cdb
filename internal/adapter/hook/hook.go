package hook

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

const (
	// Deadline is how long a hook may take, unless a person is being asked. Agents
	// let a call run when they time a hook out, so it must give up first.
	Deadline = 10 * time.Second
	// Timeout is the hook timeout in the agent's settings: enough for Deadline on a busy machine.
	Timeout = 30 * time.Second
	// CallTimeout is the same for a tool call, which may wait for an approval.
	CallTimeout = policy.LongestApprovalWait + Timeout
)

// WaitFlag tells a hook that its timeout is CallTimeout. Without the flag it is Timeout.
const WaitFlag = "--wait"

// Run answers one hook call within the agent's timeout, and returns the exit status. If it cannot tell
// which event it was given, the status is 2, which every agent treats as a block.
func Run(a Adapter, timeout time.Duration, stdin io.Reader, stdout, stderr io.Writer) int {
	const margin = 5 * time.Second
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout-margin, fmt.Errorf("gave up after %v", timeout-margin))
	defer cancel()
	ctx, cancel = guard.WithIdleTimeout(ctx, Deadline)
	defer cancel()
	if err := runHook(ctx, a, stdin, stdout); err != nil {
		fmt.Fprintln(stderr, undecided(a, err).Reason)
		return 2
	}
	return 0
}

func runHook(ctx context.Context, a Adapter, stdin io.Reader, stdout io.Writer) error {
	dirs, err := config.Locate()
	if err != nil {
		return err
	}
	call, err := untilDone(ctx, func() (Call, error) {
		payload, err := readPayload(stdin)
		if err != nil {
			return Call{}, err
		}
		return a.Translate(payload, dirs)
	})
	if err != nil {
		return fmt.Errorf("reading the hook's input: %w", err)
	}
	if len(call.Request.Events) == 0 {
		return nil
	}
	if answer := call.Answer(inspect(ctx, a, dirs, call.Request)); answer != nil {
		_, err = stdout.Write(append(answer, '\n'))
	}
	return err
}

func inspect(ctx context.Context, a Adapter, dirs config.Dirs, req guard.Request) Outcome {
	req.Home, _ = os.UserHomeDir()
	req.Secrets = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !secret.IsVariable(name)
	})
	client := daemon.Client{Dirs: dirs, Environ: func() []string { return userEnviron(req, a.WorkspaceEnv(req.Workspace)) }}
	if !req.AwaitApproval { // the handler then knows when the hook gives up
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, Deadline, fmt.Errorf("gave up after %v", Deadline))
		defer cancel()
	}
	reply, err := untilDone(ctx, func() (guard.Reply, error) { return client.Inspect(ctx, req) })
	if err != nil {
		client.NoteMissed(req) // if this write fails, so does the daemon, and every call is stopped
		return undecided(a, err)
	}
	return decided(reply)
}

// untilDone runs f, but returns when ctx ends even if f is stuck in a system call.
func untilDone[T any](ctx context.Context, f func() (T, error)) (zero T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		err := errors.New("a bug in Cordon's hook")
		defer func() {
			recover()
			done <- err
		}()
		value, err = f()
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// readPayload reads one JSON document, and does not wait for the input to close.
func readPayload(stdin io.Reader) (payload json.RawMessage, err error) {
	limited := &io.LimitedReader{R: stdin, N: guard.MaxRequest}
	in := bufio.NewReader(limited)
	start, _ := in.Peek(3) // the size of a byte order mark
	text, err := safefile.UTF8(start)
	if err != nil {
		return nil, err
	}
	in.Discard(len(start) - len(text))
	switch err := json.NewDecoder(in).Decode(&payload); {
	case err == nil:
		return payload, nil
	case limited.N == 0:
		return nil, guard.ErrTooLarge
	case err == io.EOF:
		return nil, errors.New("it is empty")
	default:
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
}

// userEnviron is the hook's environment without what the workspace put there.
// The daemon outlives this session and runs the user's toolchains, so a project
// must not get to choose their settings or stand in for them.
func userEnviron(req guard.Request, setByWorkspace []string) []string {
	ofWorkspace := func(dir string) bool {
		return !filepath.IsAbs(dir) || contains(req.Workspace, dir) && !contains(req.Workspace, req.Home)
	}
	env := []string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(setByWorkspace, name) {
			continue
		}
		if strings.EqualFold(name, "PATH") {
			value = strings.Join(slices.DeleteFunc(filepath.SplitList(value), ofWorkspace), string(filepath.ListSeparator))
		}
		env = append(env, name+"="+value)
	}
	return env
}

func contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func undecided(a Adapter, cause error) Outcome {
	remedy := "`cordon daemon stop` resets the daemon, `cordon uninstall " + a.Name() + "` removes the hooks."
	if daemon.InSandbox() {
		remedy = "and a new `cordon run` starts afresh."
	} else if dirs, err := config.Locate(); err == nil {
		if server, err := dirs.Server(); err != nil || server.URL != "" {
			remedy = "`cordon connect` tests the server, `cordon uninstall " + a.Name() + "` removes the hooks."
		}
	}
	return Outcome{Verdict: event.Deny, Undecided: true, Reason: fmt.Sprintf(
		"Cordon could not decide: %s. This is a fault, not a denial. The user can fix it from another terminal: "+
			"`cordon policy` checks the policy files, %s", printable.Line(cause.Error()), remedy)}
}

func decided(reply guard.Reply) Outcome {
	strictest := event.Decision{Verdict: event.Allow}
	var warnings []string
	for _, d := range reply.Decisions {
		if d.Verdict.Stricter(strictest.Verdict) {
			strictest = d
		}
		if d.Warning != "" {
			warnings = append(warnings, printable.Text(d.Warning))
		}
	}
	o := Outcome{Verdict: strictest.Verdict, Warning: strings.Join(warnings, "\n")}
	if o.Verdict != event.Allow {
		o.Reason = guard.Explain(strictest)
	}
	if len(reply.Notices) > 0 {
		o.Notice = "Cordon: " + printable.Line(strings.Join(reply.Notices, "; "))
	}
	return o
}
