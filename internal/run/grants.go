package run

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/guard"
)

// follower keeps a running sandbox in line with the policy files. Only the user can change those.
type follower struct {
	*supervisor
	leave func() error
	// running is closed once the command has started.
	running chan struct{}
	// ports are the host's that may be dialled now. Each connection asks.
	ports atomic.Pointer[[]int]

	mu      sync.Mutex
	process *sandbox.Process // nil before the start and after the end
	tier    sandbox.Tier
	late    *lateSecrets
	applied *allowed
	// unnoted are the grants beyond the start that have not been in force yet.
	unnoted  []grant.Grant
	open     []egress.Rule
	failures map[grant.Grant]error
	links    homeLinks
	// checks wait for the next result of a tool call.
	checks []func()
}

// startGrants lets the user's grants reach this run.
func (s *supervisor) startGrants() (err error) {
	run := guard.Run{ID: s.Dirs.Run, Workspace: s.Workspace, Program: filepath.Base(s.Args[0])}
	if s.Profile.Unattended {
		run.Unattended = s.Profile.Name
	}
	s.grants = &follower{supervisor: s, running: make(chan struct{})}
	s.grants.ports.Store(&s.live.current.hostPorts)
	s.grants.leave, err = guard.Grants{Dirs: s.Dirs}.Join(run, s.grants.answer)
	return err
}

func (f *follower) close() error {
	if f == nil || f.leave == nil {
		return nil
	}
	return f.leave()
}

func (f *follower) hostPorts() []int { return *f.ports.Load() }

// attach applies the files to process as they change, until stop is called.
func (f *follower) attach(process *sandbox.Process, tier sandbox.Tier, secrets *lateSecrets) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.process, f.tier, f.late = process, tier, secrets
	f.apply()
	for g, err := range f.failures {
		if g.Kind == grant.Publish {
			f.news.tellUser(err.Error())
		}
	}
	close(f.running)
	f.servers.Go(func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-f.ctx.Done():
				return
			case <-ticks:
			}
			f.mu.Lock()
			f.apply()
			f.mu.Unlock()
		}
	})
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.process = nil
	}
}

// answer applies the files at once, and says for each grant of a change why it has no effect here, if so.
func (f *follower) answer(change guard.Change) (whys []string) {
	select {
	case <-f.running:
	case <-f.ctx.Done():
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.process == nil {
		return nil
	}
	broken := f.apply()
	for _, g := range change.Grants {
		why := ""
		switch {
		case g.Profile != "" && g.Profile != cmp.Or(f.Profile.Name, "default"): // it is meant for other runs
		case broken != nil:
			why = `a policy file is broken: see "cordon policy"`
		case change.Revoked && f.inForce(g):
			why = f.whyKept(g)
		case !change.Revoked && (g.Kind == grant.Host || g.Kind.InSandbox()) && !f.inForce(g):
			why = f.whyNot(g)
		}
		whys = append(whys, why)
	}
	return whys
}

// apply needs mu. While a file is broken, all that was granted during the run is taken back.
func (f *follower) apply() error {
	if f.process == nil {
		return nil
	}
	now, err := f.live.inForce()
	changed := now != f.applied
	if f.applied = now; changed {
		f.unnoted = added(f.grantsIn(f.allowedUnder(f.policy)), f.grantsIn(now))
		f.ports.Store(&now.hostPorts)
		f.broker.Unprotect(f.inWorkspace(now.Unprotect))
	}
	if open, _ := f.openRules(); f.proxy != nil && (changed || !reflect.DeepEqual(open, f.open)) {
		f.open = open
		f.proxy.Recheck() // to cut the connections that are no longer allowed
	}
	if err != nil {
		f.journal.policyBroke(err)
	}
	// These are tried again each time: a port may have become free, and a file may have been replaced.
	f.failures = map[grant.Grant]error{}
	for port, err := range f.process.Publish(distinct(now.Publish, f.Publish)) {
		f.failures[grant.Port(grant.Publish, port)] = err
	}
	f.applyPaths(now)
	maps.Copy(f.failures, f.showSecrets(now.Show, f.process, f.late))
	f.unnoted = slices.DeleteFunc(f.unnoted, func(g grant.Grant) bool {
		holds := f.inForce(g)
		if holds {
			f.journal.cameIntoForce(g)
		}
		return holds
	})
	return err
}

// grantsIn spells settings as the grants that would make them.
func (p *plan) grantsIn(a *allowed) (grants []grant.Grant) {
	add := func(kind grant.Kind, values []string) {
		for _, value := range values {
			grants = append(grants, grant.Grant{Kind: kind, Value: value})
		}
	}
	for _, r := range a.rules {
		if r.Host.Excluded {
			continue
		} else if r.Methods == nil && r.Paths == nil {
			add(grant.Host, []string{r.Host.String()})
		}
		for _, method := range r.Methods {
			for _, path := range r.Paths {
				grants = append(grants, grant.Grant{Kind: grant.Request, Value: r.Host.String(), Method: method, Path: path})
			}
		}
	}
	add(grant.HostPort, mapped(a.HostPorts, strconv.Itoa))
	add(grant.Publish, mapped(a.Publish, strconv.Itoa))
	add(grant.Read, mapped(a.Read, p.expand))
	add(grant.Write, mapped(a.Write, p.expand))
	add(grant.Show, a.Show)
	add(grant.Unprotect, a.Unprotect)
	add(grant.ProviderTool, a.Tools)
	return grants
}

func (f *follower) applyPaths(now *allowed) {
	lists := map[grant.Kind][]string{}
	for kind, paths := range map[grant.Kind][]string{grant.Read: now.Read, grant.Write: now.Write} {
		for _, path := range paths {
			if real, err := f.checkLatePath(f.expand(path), kind == grant.Write); err != nil {
				f.failures[grant.Grant{Kind: kind, Value: path}] = err
			} else {
				lists[kind] = append(lists[kind], real)
			}
		}
	}
	read, write := distinct(lists[grant.Read]), distinct(lists[grant.Write])
	failures := map[string]error{}
	if err := f.noteGranted(read, write); err != nil {
		for _, path := range slices.Concat(read, write) {
			failures[path] = err
		}
	} else {
		failures = f.process.Grant(read, write)
	}
	f.links.set(slices.DeleteFunc(slices.Concat(f.settings.Read, f.settings.Write, read, write), func(path string) bool { return failures[path] != nil }))
	for path, err := range failures {
		f.failures[grant.Grant{Kind: grant.Read, Value: path}], f.failures[grant.Grant{Kind: grant.Write, Value: path}] = err, err
	}
}

// checkLatePath holds a path to what the start would, and keeps from the command what this run relies on.
func (p *plan) checkLatePath(path string, write bool) (real string, err error) {
	if real, err = p.follow(path); err != nil || slices.Contains(p.settings.Write, real) || !write && slices.Contains(p.settings.Read, real) {
		return real, err
	}
	overlaps := func(tree string) bool { return safefile.Within(tree, real) || safefile.Within(real, tree) }
	switch {
	case overlaps(p.scratch):
		return "", errors.New("it overlaps this run's own temp folder")
	case write && overlaps(p.self):
		return "", errors.New("it holds Cordon's own program")
	case write && slices.ContainsFunc(mapped(filepath.SplitList(p.getenv("PATH")), safefile.Resolve), overlaps):
		return "", errors.New("it overlaps your PATH, from which this run starts programs outside the sandbox: start a new run")
	}
	return real, p.Dirs.CheckOutside(real, "the path")
}

// inForce reports whether the sandbox now lets through what g names. It needs mu.
func (f *follower) inForce(g grant.Grant) bool {
	port, _ := strconv.Atoi(g.Value)
	switch now := f.applied; g.Kind {
	case grant.Host, grant.Request:
		return f.settings.AllowNetwork || now.opens(g)
	case grant.HostPort:
		return f.settings.AllowNetwork || slices.Contains(now.hostPorts, port)
	case grant.Publish:
		return f.sharesLoopback() || slices.Contains(slices.Concat(now.Publish, f.Publish), port) && f.failures[grant.Port(g.Kind, port)] == nil
	case grant.Read, grant.Write:
		return f.process.Allows(g.Value, g.Kind == grant.Write)
	case grant.Show:
		return slices.Contains(f.settings.Show, g.Value) || slices.Contains(now.Show, g.Value) && f.whyHidden(g.Value) == nil && f.failures[grant.Grant{Kind: g.Kind, Value: g.Value}] == nil
	case grant.Unprotect:
		return !f.Profile.ReadOnly && withinAny(filepath.Join(f.Workspace, g.Value), f.inWorkspace(now.Unprotect))
	case grant.ProviderTool:
		return f.providerMayUse(g.Value)
	}
	return false
}

func (f *follower) sharesLoopback() bool {
	return f.tier == sandbox.Fallback || f.settings.AllowNetwork
}

// opens reports whether a rule allows the host or the request that g names.
func (a *allowed) opens(g grant.Grant) bool {
	pattern, err := host.ParsePattern(g.Value)
	if err != nil || !pattern.Excluded && a.excludes(pattern) {
		return false
	}
	return slices.ContainsFunc(a.rules, func(r egress.Rule) bool {
		switch {
		case g.Kind == grant.Request: // allowing the model's whole host would open none of its paths
			return r.Host == pattern && slices.Contains(r.Methods, g.Method) && slices.Contains(r.Paths, g.Path)
		case r.Methods != nil || r.Paths != nil:
			return false
		}
		return r.Host == pattern || !pattern.Wildcard && !pattern.Excluded && !r.Host.Excluded && r.Host.Port == pattern.Port && r.Host.Match(pattern.Address)
	})
}

func (a *allowed) excludes(pattern host.Pattern) bool {
	return !pattern.Wildcard && slices.ContainsFunc(a.rules, func(r egress.Rule) bool { return host.List{r.Host}.Excludes(pattern.Address) })
}

func (f *follower) whyNot(g grant.Grant) string {
	pattern, _ := host.ParsePattern(g.Value)
	switch err := f.failures[grant.Grant{Kind: g.Kind, Value: g.Value}]; {
	case err != nil:
		return err.Error()
	case (g.Kind == grant.Host || g.Kind == grant.Request) && f.applied.excludes(pattern):
		return `an entry of allow_hosts that starts with "!" excludes the host`
	case g.Kind.LetsOut() && f.Profile.Unattended && g.Profile == "":
		return fmt.Sprintf("an unattended run does not inherit it: add --profile %s", f.Profile.Name)
	case g.Kind == grant.Unprotect && f.Profile.ReadOnly:
		return "its profile keeps the whole workspace read-only"
	case g.Kind == grant.Show && f.whyHidden(g.Value) != nil:
		return f.whyHidden(g.Value).Error()
	}
	return "the workspace's policy file or the profile keeps it closed"
}

func (f *follower) whyKept(g grant.Grant) string {
	switch {
	case g.Kind == grant.Publish && f.sharesLoopback():
		return "it has this machine's loopback, where its servers can always be reached"
	case g.Kind == grant.Read && withinAny(g.Value, f.settings.Read), g.Kind == grant.Write && withinAny(g.Value, f.settings.Write),
		g.Kind == grant.Show && slices.Contains(f.settings.Show, g.Value):
		return "it started with that, and keeps it until it ends"
	}
	return "another entry, a setting or a flag allows it too"
}

// mustPublish returns the ports without which the run does not start. A port from "cordon allow" is
// not one of them, since the workspace's other run may have it.
func (s *supervisor) mustPublish() []int {
	ports := s.settings.Publish
	for _, scope := range []grant.Scope{grant.Workspace, grant.Always} {
		entries, _ := guard.Grants{Dirs: s.Dirs}.List(s.ctx, grant.Extent{Scope: scope, Workspace: s.Workspace}) // the plan has read them
		ports = slices.DeleteFunc(slices.Clone(ports), func(port int) bool { return slices.Contains(entries, grant.Port(grant.Publish, port)) })
	}
	return distinct(ports, s.Publish)
}
