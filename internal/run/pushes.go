package run

import (
	"fmt"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/config"
)

// guardPushes tells the proxy whose commits a push may drop.
func (s *supervisor) guardPushes() gitpush.Config {
	local := gitobject.Open(s.gitConfig().Common, gitobject.Options{
		Git: sync.OnceValue(func() string { return s.findTrusted("git", s.trustedEnviron()) }), Scratch: s.scratch,
	})
	s.servers.Go(func() {
		<-s.ctx.Done()
		_ = local.Close() // what it leaves goes with the scratch folder
	})
	return gitpush.Config{Emails: s.usersEmails(), Local: local.Read, MayDiscard: s.mayDiscard, OnJudged: s.journal.pushJudged}
}

// mayDiscard reads the user's files anew, so that "cordon allow" needs no restart.
func (p *plan) mayDiscard(target string) bool {
	files, err := p.Dirs.Files(p.Workspace)
	if err != nil {
		return false
	}
	now, err := config.Settings(files)
	return err == nil && now.Excepts(gitpush.DiscardRule, target)
}

// pushLog is what the journal keeps of pushes.
type pushLog struct {
	latest          []*gitpush.Push // of those that passed
	passed, refused int
}

// pushJudged logs a push with each ref's old commit, from which it can be put back.
func (j *journal) pushJudged(p *gitpush.Push) {
	db, _ := j.open() // record reports the error
	redactor := redact.New(db.key)
	clean := func(text string) string { return printable.Line(redactor.Text(text)) }
	b := &block{Decision: event.Decision{Verdict: event.Allow, Rule: egress.RulePush, OWASP: "LLM06"}}
	var refs, changes []string
	for _, u := range p.Updates() {
		refs, changes = append(refs, u.Ref), append(changes, describeUpdate(u))
		b.Effects = append(b.Effects, event.Effect{Kind: event.Send, Target: clean(fmt.Sprintf("%s:%s %s..%s", p.Repository, u.Ref, u.From, u.To))})
	}
	b.target, b.Reason = "push to "+p.Repository+" "+some(refs), some(changes)
	if p.Refused != "" {
		b.Verdict, b.Reason, b.Grants = event.Deny, p.Refused, slices.Clone(p.Grants)
	}
	b.redact(clean)

	j.mu.Lock()
	defer j.mu.Unlock()
	log := &j.pushes
	if p.Refused == "" {
		log.passed, log.latest = log.passed+1, append(log.latest[max(0, len(log.latest)-mostListed+1):], p)
	} else if j.add(b); log.refused == maxBlocks {
		return
	} else {
		log.refused++
	}
	j.record("push", b)
}

func describeUpdate(u gitpush.Update) string {
	switch {
	case u.To == "":
		return u.Ref + " deleted at " + gitpush.Short(u.From)
	case u.From == "":
		return u.Ref + " created at " + gitpush.Short(u.To)
	}
	return u.Ref + " from " + gitpush.Short(u.From) + " to " + gitpush.Short(u.To)
}

// pushed lists the pushes that passed, for the summary.
func (j *journal) pushed() (lines []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if earlier := j.pushes.passed - len(j.pushes.latest); earlier > 0 {
		lines = append(lines, fmt.Sprintf(`%d earlier: see "cordon log"`, earlier))
	}
	for _, p := range j.pushes.latest {
		lines = append(lines, redact.Mask(p.Repository+": "+some(mapped(p.Updates(), func(u gitpush.Update) string {
			if !p.Confirmed(u) {
				return describeUpdate(u) + " (the server did not confirm it)"
			}
			return describeUpdate(u)
		}))))
	}
	return lines
}
