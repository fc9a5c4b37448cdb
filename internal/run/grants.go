package run

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/egress"
	"github.com/cordon/cordon/internal/host"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/safefile"
)

// grants is where the command may connect. It follows the user's files, which
// the command cannot reach, so "cordon allow" works from outside and only there.
type grants struct {
	plan    *plan
	started time.Time

	mu      sync.Mutex
	files   []config.File
	current []egress.Rule
}

func newGrants(p *plan) *grants {
	return &grants{plan: p, started: time.Now(), files: p.files, current: p.rulesUnder(p.policy)}
}

// rules returns the rules in force. While a file is broken, the last good ones stay.
func (g *grants) rules() []egress.Rule {
	g.mu.Lock()
	defer g.mu.Unlock()
	if files, err := g.plan.Dirs.Files(g.plan.Workspace); err == nil && !slices.Equal(files, g.files) {
		if now, err := config.Settings(files); err == nil {
			g.files, g.current = files, g.plan.rulesUnder(now)
		}
	}
	return g.current
}

func (p *plan) rulesUnder(now *policy.Policy) []egress.Rule {
	settings := now.Sandbox(p.Profile)
	hosts := slices.Concat(settings.Hosts, p.Hosts)
	// An unattended run does not inherit the user's hosts, but one that is allowed
	// while it runs is meant for it.
	for _, h := range now.Hosts() {
		if !slices.Contains(p.policy.Hosts(), h) {
			hosts = append(hosts, h)
		}
	}
	var rules []egress.Rule
	for _, r := range settings.Requests {
		rules = append(rules, egress.Rule(r))
	}
	for _, h := range hosts {
		rules = append(rules, egress.Rule{Host: h})
	}
	return rules
}

// sendsFile holds a line for each approval: its time in Unix nanoseconds, and a host.
func sendsFile(dirs config.Dirs) string { return filepath.Join(dirs.State, "sends") }

// ApproveSending lets the runs that are going on now send to some hosts, even
// after they have read both untrusted text and private data. Later runs are not affected.
func ApproveSending(dirs config.Dirs, hosts host.List) error {
	const kept = 1000
	unlock, err := dirs.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	old, err := safefile.Read(sendsFile(dirs), 1<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	lines := slices.Collect(strings.Lines(string(old)))
	for _, h := range hosts {
		lines = append(lines, fmt.Sprintf("%d %s\n", time.Now().UnixNano(), h))
	}
	return safefile.Replace(sendsFile(dirs), []byte(strings.Join(lines[max(0, len(lines)-kept):], "")))
}

func (g *grants) maySend(to host.Address) bool {
	approvals, _ := safefile.Read(sendsFile(g.plan.Dirs), 1<<20) // unreadable is unapproved
	for line := range strings.Lines(string(approvals)) {
		stamp, entry, _ := strings.Cut(line, " ")
		nanoseconds, _ := strconv.ParseInt(stamp, 10, 64)
		if pattern, err := host.ParsePattern(entry); err == nil && nanoseconds >= g.started.UnixNano() && pattern.Match(to) {
			return true
		}
	}
	return false
}
