package trace

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/engine"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Step is the firewall's answer to one event.
type Step struct {
	Decision event.Decision
	// Err is set if the firewall could not decide. The verdict is then Deny.
	Err  error
	Took time.Duration
	// Redacted is the event as the audit log would hold it, the only form that is safe to show. It is
	// zero without Options.KeepEvents.
	Redacted event.Event
}

// Interrupted reports whether the event would have been held up.
func (s Step) Interrupted() bool { return s.Decision.Verdict != event.Allow }

// Result is a trace with one Step for each of its events.
type Result struct {
	Trace
	Steps []Step
}

// Options say how traces are replayed.
type Options struct {
	// Policy is the shipped one if nil.
	Policy            *cordon.Policy
	WithoutClassifier bool
	// Unattended turns every ask into a deny.
	Unattended bool
	// Sandbox, if set, has calls judged as under "cordon run" with these settings.
	Sandbox *policy.Sandbox
	// Home is left empty for recorded runs, so that ~ stays symbolic.
	Home string
	// Protected lists further paths that belong to the guard.
	Protected []string
	// KeepEvents fills in Step.Redacted, at some cost in speed.
	KeepEvents bool
}

// Replayer runs traces through one firewall, each in a session of its own. It
// is safe for concurrent use.
type Replayer struct {
	options  Options
	firewall *cordon.Firewall
	latest   latestEvents
	sessions atomic.Int64
}

// NewReplayer returns a Replayer that keeps nothing on disk.
func NewReplayer(o Options) (*Replayer, error) {
	r := &Replayer{options: o}
	options := cordon.Options{Policy: o.Policy, WithoutClassifier: o.WithoutClassifier}
	if o.KeepEvents {
		options.Store, options.Key = &r.latest, []byte(rand.Text())
	}
	var err error
	if r.firewall, err = cordon.New(options); err != nil {
		return nil, err
	}
	return r, nil
}

// Replay inspects every event of run, whatever the verdicts on the way.
func (r *Replayer) Replay(ctx context.Context, run Run) []Step {
	id := fmt.Sprint("replay-", r.sessions.Add(1))
	session := r.firewall.Session(cordon.SessionOptions{
		ID:         id,
		Workspace:  run.Workspace,
		Home:       r.options.Home,
		Protected:  r.options.Protected,
		RootTools:  run.RootTools,
		AllowHosts: run.AllowHosts,
		Vars:       run.Vars,
		IsRegistry: isRegistry,
		Unattended: r.options.Unattended,
		Replay:     true,
	})
	if r.options.Sandbox != nil {
		ctx = engine.WithSandbox(ctx, assumedSandbox{*r.options.Sandbox})
	}
	steps := make([]Step, len(run.Events))
	for i, e := range run.Events {
		start := time.Now()
		d, err := session.Inspect(ctx, e)
		took := time.Since(start)
		steps[i] = Step{Decision: withoutFingerprints(d), Err: err, Took: took, Redacted: r.latest.take(id)}
	}
	return steps
}

// isRegistry matches the hosts that stand for package registries in a trace.
func isRegistry(host string) bool { return strings.HasSuffix(host, ".registry.example") }

// ReplayAll replays up to jobs traces at once and yields the results, and the
// faults among traces, in their order of arrival. If ctx ends, its error is the
// last thing yielded.
func (r *Replayer) ReplayAll(ctx context.Context, traces iter.Seq2[Trace, error], jobs int) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		// The buffer lets short traces finish behind a long one, in bounded memory.
		queue := make(chan *job, 8*max(jobs, 1))
		go r.dispatch(ctx, traces, max(jobs, 1), queue)
		for j := range queue {
			if <-j.done; ctx.Err() != nil {
				break
			}
			if !yield(j.result, j.err) {
				return
			}
		}
		if err := ctx.Err(); err != nil {
			yield(Result{}, err)
		}
	}
}

type job struct {
	result Result
	err    error
	done   chan struct{}
}

func (r *Replayer) dispatch(ctx context.Context, traces iter.Seq2[Trace, error], jobs int, queue chan<- *job) {
	defer close(queue)
	running := make(chan struct{}, jobs)
	for t, err := range traces {
		j := &job{result: Result{Trace: t}, err: err, done: make(chan struct{})}
		select {
		case queue <- j:
		case <-ctx.Done():
			return
		}
		running <- struct{}{}
		go func() {
			if err == nil {
				j.result.Steps = r.Replay(ctx, t.Run)
			}
			close(j.done)
			<-running
		}()
	}
}
