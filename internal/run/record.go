package run

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

// startRecord stores the run as it starts, and then what is new in it, so that a run that is killed is on record too.
func (s *supervisor) startRecord(tier sandbox.Tier) {
	j := s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.proposed, _ = record.Proposals(s.Dirs, s.Workspace).List() // endRecord reports the error
	r := &j.start
	r.Command, r.Tier = record.CleanCommand(j.redactor(), s.Args), tier.String()
	r.Workspace, r.Agent, r.Profile, r.ReadOnly = store.StoredPath(s.Workspace), s.agent.Name, s.Profile.Name, s.Profile.ReadOnly
	r.Enforced = mapped(append([]string{s.enforced(tier)}, s.notesFor(tier)...), j.redactor().Text)
	r.Hide, r.Variables = s.settings.Hide, mapped(s.removed, j.clean)
	r.Hidden = j.hiddenItems(r, slices.DeleteFunc(slices.Clone(s.secrets.hidden), func(f *hiddenFile) bool {
		return tier == sandbox.Fallback && s.staysVisible(f)
	}))
	j.write(func(*record.Writer) error { return nil })
	s.servers.Go(func() { j.follow(s.ctx) })
}

// follow stores a new refusal, host or push at once, but at most each second. Counts can wait.
func (j *journal) follow(ctx context.Context) {
	wait := func(d time.Duration, wake <-chan struct{}) bool {
		select {
		case <-ctx.Done():
			return false
		case <-wake:
		case <-time.After(d):
		}
		return true
	}
	for wait(30*time.Second, j.news) {
		j.mu.Lock()
		if !j.ended {
			j.write(func(w *record.Writer) error { return w.Update(context.Background(), j.sofar()) })
		}
		j.mu.Unlock()
		wait(time.Second, nil)
	}
}

func (j *journal) changed() {
	select {
	case j.news <- struct{}{}:
	default:
	}
}

// write stores the run's start, if that has not been done, and then calls add. The caller holds mu.
func (j *journal) write(add func(*record.Writer) error) {
	db, err := j.open()
	if err == nil && j.writer == nil {
		j.writer, err = record.Runs{Store: db.Store, Dirs: j.plan.Dirs}.Start(context.Background(), j.start, j.plan.Workspace)
	}
	if err == nil {
		err = add(j.writer)
	}
	if err != nil && j.logErr == nil {
		j.logErr = fmt.Errorf("this run's record in the log is not complete: %w", err)
	}
}

// newRedactor knows the user's secrets, since the command line may hold one that looks like none.
func (j *journal) newRedactor() *redact.Redactor {
	db, _ := j.open() // write reports the error
	variables := slices.DeleteFunc(slices.Clone(j.plan.Environ), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !looksSecret(name, value)
	})
	return record.NewRedactor(db.key, j.plan.Workspace, j.plan.realHome, strings.Join(variables, "\n"))
}

// clean redacts and bounds a text that the command chose. The caller holds mu.
func (j *journal) clean(text string) string { return record.Shorten(j.redactor().Text(text)) }

// sofar returns the record without what is only known at the end. The caller holds mu.
func (j *journal) sofar() record.Run {
	r := j.start
	r.Until, r.More = time.Now().UTC(), maps.Clone(r.More)
	r.Sessions, r.Hosts, r.Tokens = slices.Clone(j.calls.sessions), slices.Clone(j.hosts), slices.Clone(j.calls.tokens)
	r.Approved, r.Injected, r.Pushes = j.calls.approved, j.warned.Load(), record.Bounded(&r, "pushes", j.pushed())
	r.Granted = slices.Clone(j.granted)
	r.Omit("refusals", j.unlisted)
	r.Omit("pushes", j.pushes.unlisted)
	for _, b := range j.blocks {
		refusal := record.Refusal{
			By: record.BySandbox, Rule: b.Rule, Target: b.target, Reason: b.Reason, Count: b.count, Asked: b.Verdict == event.Ask || b.Answer != "",
			Time: b.time, Session: r.ID, Grants: b.Grants, Remedy: b.Remedy,
		}
		if b.byFirewall {
			refusal.By, refusal.Session = record.ByFirewall, b.session
		}
		if b.count > 0 {
			r.Refusals = append(r.Refusals, refusal)
		}
		if b.claimed > 0 {
			r.Claimed = append(r.Claimed, record.Claim{Rule: b.Rule, Target: b.target, Count: b.claimed})
		}
	}
	return r
}

// endRecord completes and stores the record, once the command has ended.
func (s *supervisor) endRecord(status sandbox.Status, timedOut bool, hiddenLate []*hiddenFile) record.Run {
	outside := s.broker.Report() // first, since it completes the last writes
	changes, err := s.snapshot.end()
	if err != nil {
		s.remark("the changed files are not known: %v", err)
	}
	proposals := s.waitingProposals()
	j := s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.sofar()
	r.State, r.Exit = record.Ended, &record.Exit{Code: status.Code, TimedOut: timedOut}
	if status.Signal != 0 {
		r.Exit.Signal = status.Signal.String()
	}
	r.ChangesUnknown = err != nil
	r.SetChanges(changes, s.gitOptions(), j.redactor())
	for _, change := range record.Bounded(&r, "runs_outside", outside) {
		r.RunsOutside = append(r.RunsOutside, j.item(change.Path, change.Why))
	}
	for _, p := range record.Bounded(&r, "proposals", proposals) {
		item := j.item(p.Path, p.Describe())
		item.Earlier = slices.ContainsFunc(j.proposed, func(old proposal.Proposal) bool { return reflect.DeepEqual(old, p) })
		r.Proposals = append(r.Proposals, item)
	}
	for _, item := range j.hiddenItems(&r, hiddenLate) {
		if !slices.Contains(r.Hidden, item) {
			r.Hidden = append(slices.Clip(r.Hidden), item)
		}
	}
	if j.policyFault != nil {
		s.remark("allowed hosts were closed while a policy file was broken: %v", j.policyFault)
	}
	if j.modelFault != "" {
		s.remark("%s", j.modelFault)
	}
	if why := s.unjudged(); why != "" {
		s.remark("%s, so the firewall judged nothing in this run; the sandbox held throughout", why)
	}
	r.Notes, j.ended = mapped(s.remarks, j.redactor().Text), true
	j.write(func(w *record.Writer) error { return w.End(context.Background(), r) })
	return r
}

// remark adds to the notes that end the run's record, and so its summary.
func (p *plan) remark(format string, args ...any) {
	p.remarks = append(p.remarks, fmt.Sprintf(format, args...))
}

func (j *journal) item(path, why string) record.Item {
	return record.Item{Path: j.redactor().Text(j.plan.secrets.rel(path)), Why: j.redactor().Text(why)}
}

func (j *journal) hiddenItems(r *record.Run, files []*hiddenFile) (items []record.Item) {
	for _, f := range record.Bounded(r, "hidden", files) {
		why := "it could not be read"
		if f.masked != nil {
			why = "its secret values read as placeholders"
		}
		items = append(items, j.item(f.Path, why))
	}
	return items
}
