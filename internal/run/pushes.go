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
	"github.com/cordon/cordon/internal/guard/record"
)

// guardPushes tells the proxy whose commits a push may drop.
func (s *supervisor) guardPushes() gitpush.Config {
	local := gitobject.Open(s.gitConfig().Common, s.gitOptions())
	s.servers.Go(func() {
		<-s.ctx.Done()
		_ = local.Close() // what it leaves goes with the scratch folder
	})
	return gitpush.Config{Emails: s.usersEmails(), Local: local.Read, MayDiscard: s.mayDiscard, OnJudged: s.journal.pushJudged}
}

func (p *plan) gitOptions() gitobject.Options {
	return gitobject.Options{Git: sync.OnceValue(func() string { return p.findTrusted("git", p.trustedEnviron()) }), Scratch: p.scratch}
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
	passed            []*gitpush.Push
	unlisted, refused int
}

// pushJudged logs a push with each ref's old commit, from which it can be put back.
func (j *journal) pushJudged(p *gitpush.Push) {
	db, _ := j.open() // record reports the error
	redactor := redact.New(db.key)
	clean := func(text string) string { return printable.Line(redactor.Text(text)) }
	b := &block{Decision: event.Decision{Verdict: event.Allow, Rule: egress.RulePush, OWASP: "LLM06"}}
	var refs, changes []string
	for _, u := range p.Updates() {
		refs, changes = append(refs, u.Ref), append(changes, refOf(u).String())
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
	if p.Refused == "" && len(log.passed) == maxBlocks {
		log.unlisted += len(p.Updates())
	} else if p.Refused == "" {
		log.passed = append(log.passed, p)
		j.changed()
	} else if j.add(b); log.refused == maxBlocks {
		return
	} else {
		log.refused++
	}
	j.record("push", b)
}

func refOf(u gitpush.Update) record.Ref {
	return record.Ref{Name: u.Ref, From: string(u.From), To: string(u.To)}
}

// pushed lists the pushes that passed. The caller holds mu.
func (j *journal) pushed() (pushes []record.Push) {
	for _, p := range j.pushes.passed {
		for _, u := range p.Updates() {
			push := record.Push{Repository: j.clean(p.Repository), Ref: refOf(u), Confirmed: p.Confirmed(u)}
			push.Name = j.clean(push.Name)
			pushes = append(pushes, push)
		}
	}
	return pushes
}
