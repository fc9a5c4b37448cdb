package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

// maxBlocks bounds the distinct blocks that a run lists and logs. The rest are counted.
const maxBlocks = record.MaxListed

// journal gathers a run's record, and puts the sandbox's own blocks in the audit log.
type journal struct {
	plan *plan

	// onBlock is told of the first of each kind of the sandbox's blocks.
	onBlock func(layer string, b block)

	opening sync.Once
	store   keyedStore
	openErr error

	// redactor is used under mu.
	redactor func() *redact.Redactor
	// news wakes follow.
	news chan struct{}

	mu       sync.Mutex
	start    record.Run
	writer   *record.Writer
	ended    bool
	blocks   []*block
	byTarget map[blockKey]*block
	unlisted int
	hosts    []string            // those that were contacted
	granted  []grant.Grant       // during the run
	proposed []proposal.Proposal // before the run
	pushes   pushLog
	calls    callLog
	// modelFault says why the latest try to reach the model failed, if it did.
	modelFault string
	// policyFault is the latest fault that a policy file had during the run.
	policyFault error
	logErr      error
	// warned is set once the agent has read something that looks like an injection.
	warned atomic.Bool
}

type keyedStore struct {
	*store.Store
	key []byte
}

// block is one thing that was refused, however often.
type block struct {
	event.Decision
	target string
	count  int
	time   time.Time
	// session is set if the firewall refused it.
	byFirewall bool
	session    string
	// claimed counts the asks that the agent says its user approved. They are not in count.
	claimed int
}

// blockKey holds the remedy, since two calls with one target may each need their own.
type blockKey struct{ rule, target, remedy string }

func (b *block) key() blockKey { return blockKey{b.Rule, b.target, b.Remedy} }

// redact passes b's texts through clean, and then words its remedy.
func (b *block) redact(clean func(string) string) {
	b.target, b.Reason = clean(b.target), clean(b.Reason)
	if slices.ContainsFunc(b.Grants, func(g grant.Grant) bool { return clean(g.Value) != g.Value || clean(g.Path) != g.Path }) {
		b.Grants = nil // with the secret taken out, they would lift nothing
	}
	for i, g := range b.Grants {
		if clean(g.Workspace) != g.Workspace {
			b.Grants[i].Workspace = "" // the remedy then holds where it is run
		}
	}
	b.Remedy = grant.Command(b.Grants...)
}

func newJournal(p *plan) *journal {
	j := &journal{
		plan: p, start: record.Run{ID: p.Dirs.Run, State: record.Running, Started: time.Now().UTC()}, news: make(chan struct{}, 1),
		byTarget: map[blockKey]*block{}, calls: callLog{stored: map[string]string{}, asked: map[callID]*block{}},
	}
	j.start.Until, j.redactor = j.start.Started, sync.OnceValue(j.newRedactor)
	go j.redactor() // which opens the store while the sandbox starts
	return j
}

func (j *journal) open() (keyedStore, error) {
	j.opening.Do(func() {
		if j.store.key, j.openErr = j.plan.Dirs.Key(); j.openErr == nil {
			j.store.Store, j.openErr = store.Open(j.plan.Dirs.StoreFile())
		}
	})
	return j.store, j.openErr
}

func (j *journal) close() error {
	j.opening.Do(func() { j.openErr = errors.New("the run is over") })
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writer != nil {
		j.logErr = errors.Join(j.logErr, j.writer.Close())
	}
	if j.store.Store != nil {
		return errors.Join(j.logErr, j.store.Close())
	}
	return j.logErr
}

func (j *journal) proxyDecided(d egress.Decision) {
	if d.Allowed {
		j.contacted(d.Host.String())
		return
	}
	if d.Rule == egress.RulePush {
		return // pushJudged has heard more of it
	}
	b := &block{Decision: event.Decision{Rule: d.Rule, Reason: d.Reason, Grants: slices.Clone(d.Grants), OWASP: "LLM02"}, target: d.Host.String()}
	if d.Rule == egress.RuleUnknownHost && len(d.Grants) == 1 {
		b.target = d.Grants[0].Value // one line for the lookup and both web ports
	} else if d.Method != "" {
		b.target = d.Method + " " + d.Host.Name + d.Path
	}
	j.refused("network", event.Send, b)
}

func (j *journal) contacted(host string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.hosts) < maxBlocks && !slices.Contains(j.hosts, host) {
		if host = j.clean(host); !slices.Contains(j.hosts, host) {
			j.hosts = append(j.hosts, host)
			j.changed()
		}
	}
}

// cameIntoForce notes a grant that the run did not start with.
func (j *journal) cameIntoForce(g grant.Grant) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if g.Value, g.Path = j.clean(g.Value), j.clean(g.Path); len(j.granted) < maxBlocks && !slices.Contains(j.granted, g) {
		j.granted = append(j.granted, g)
		j.changed()
	}
}

// modelTried keeps a failure for the summary, since agents seldom say why they got no answer.
func (j *journal) modelTried(to host.Address, failure string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.modelFault = ""; failure != "" {
		j.modelFault = fmt.Sprintf("the model's host %s did not answer: %s", to, failure)
	}
}

func (j *journal) policyBroke(fault error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.policyFault = fault
}

func (j *journal) socketRefused(what string) {
	j.refused("network", event.Send, &block{Decision: event.Decision{Rule: "no-way-out", Reason: "the proxy is the only way out", OWASP: "LLM02"}, target: what})
}

func (j *journal) clipboardRefused() {
	j.refused("terminal", event.Send, &block{
		Decision: event.Decision{Rule: "no-clipboard", Reason: "the command cannot set or read it; select the text in your terminal, with Shift if need be", OWASP: "LLM02"},
		target:   "the clipboard",
	})
}

func (j *journal) signatureRefused(why string) {
	j.refused("signing", event.Run, &block{Decision: event.Decision{Rule: "no-signature", Reason: why, OWASP: "LLM06"}, target: "git's signature"})
}

func (j *journal) sshRefused(why string) {
	j.refused("ssh", event.Send, &block{Decision: event.Decision{Rule: "git-ssh", Reason: why, OWASP: "LLM06"}, target: "git over SSH"})
}

func (j *journal) fileRefused(path, why string) {
	if j.plan.Profile.ReadOnly && filepath.Base(path) == "index.lock" {
		return // "git status" tries to refresh the index, and does without
	}
	if j.plan.doesWithout(path) {
		return
	}
	b := &block{Decision: event.Decision{Rule: "protected-file", Reason: why, OWASP: "LLM06"}, target: j.plan.secrets.rel(path)}
	b.Grants = j.plan.fileGrants(path, why)
	j.refused("files", event.Write, b)
}

// add reports whether b is the first of its kind.
func (j *journal) add(b *block) bool {
	key := b.key()
	switch first := j.byTarget[key]; {
	case first != nil:
		if first.count++; first.count == 1 { // the earlier ones were approved
			j.changed()
		}
	case len(j.blocks) >= maxBlocks:
		j.unlisted++
	default:
		b.count, b.time, j.byTarget[key], j.blocks = 1, time.Now().UTC(), b, append(j.blocks, b)
		j.changed()
		return true
	}
	return false
}

// refused lists a block, and tells the model of it.
func (j *journal) refused(layer string, kind event.EffectKind, b *block) {
	j.list(layer, kind, b)
	j.plan.news.blocked(b.target, b.Decision)
}

func (j *journal) list(layer string, kind event.EffectKind, b *block) {
	db, _ := j.open()              // record reports the error
	redactor := redact.New(db.key) // a name or a path is a fine place to put a secret
	b.Grants = j.plan.scoped(b.Grants)
	b.redact(redactor.Text)
	b.Verdict, b.Effects = event.Deny, []event.Effect{{Kind: kind, Target: b.target}}

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.add(b) {
		j.record(layer, b)
		j.onBlock(layer, *b)
	}
}

// record puts a decision, which is redacted, in the audit log. The caller holds mu.
func (j *journal) record(layer string, b *block) {
	j.write(func(w *record.Writer) error {
		memory, err := json.Marshal(policy.Refusal{Profile: j.plan.Profile.Name, Started: j.start.Started})
		if err != nil {
			return err
		}
		logged := b.Decision
		logged.Reason = b.target + ": " + b.Reason
		return w.Append(context.Background(), event.Record{Event: event.Event{Kind: event.ToolCall, Tool: policy.SandboxTool + layer}, Decision: logged, Memory: memory})
	})
}
