package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard"
)

// The kernel refuses a path outside the workspace without telling Cordon, and programs probe for many
// that nobody misses. So such a path counts as a block only when a tool call names it.

// noteOutOfReach reports the paths that the sandbox will keep from the calls that the firewall has let through.
func (f *follower) noteOutOfReach(req guard.Request, reply guard.Reply) {
	if slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.ToolResult }) {
		f.callEnded()
	}
	for _, d := range reply.Decisions {
		if req.Asked != nil || d.Verdict == event.Deny || d.Verdict == event.Ask && req.AwaitApproval {
			continue // it was noted when it was first judged, or it will not run
		}
		for _, e := range d.Effects {
			isOnFile := e.Kind == event.Read || e.Kind == event.Write || e.Kind == event.Delete
			if isOnFile && filepath.IsAbs(e.Target) && slices.Contains(e.Traits, event.Outside) {
				f.notePath(e, d.Effects)
			}
		}
	}
}

func (f *follower) notePath(e event.Effect, all []event.Effect) {
	path, write := e.Target, e.Kind != event.Read
	for strings.ContainsAny(path, "*?[") && !exists(path) { // a name such as [id] is no glob
		path = filepath.Dir(path)
	}
	// "~/notes" is most likely meant as the user's. Names with a dot are left to the tools that have their own here.
	place, inPrivateHome := strings.CutPrefix(path, f.home+"/")
	if inPrivateHome = inPrivateHome && place[0] != '.'; inPrivateHome {
		path = filepath.Join(f.realHome, place)
	}
	real, err := f.follow(path)
	if err != nil || safefile.Within(f.Workspace, real) || withinAny(real, f.broker.Roots()) ||
		withinAny(path, []string{"/dev", "/proc", "/sys"}) || f.allows(real, write) {
		return
	}
	// The model must not learn which files exist outside, so it hears the same of any, and gets no remedy.
	tell := func(what string) {
		f.news.tellModel("Cordon's sandbox " + what + ". If the task needs it, ask the user, who can allow it with `cordon allow` in their own terminal.")
	}
	// In a private folder, a read was meant for the user's file if the command has none of that name, even after the call.
	ifMissing := func(dir, name string, then func()) {
		changes := func(other event.Effect) bool { return other.Kind != event.Read && other.Target == e.Target }
		if !write && lacks(dir, name) && !slices.ContainsFunc(all, changes) {
			f.afterCall(func() {
				if lacks(dir, name) {
					then()
				}
			})
		}
	}
	switch rest, inTemp := strings.CutPrefix(path+"/", "/tmp/"); { // the firewall takes $TMPDIR for /tmp too
	case inPrivateHome:
		ifMissing(f.home, place, func() {
			tell(fmt.Sprintf("has a home folder of its own, without the user's ~%.200s", e.Target[len(f.home):]))
			f.listPath(e, path, real)
		})
	case inTemp:
		ifMissing(f.temp, filepath.Clean(rest), func() { f.listPath(e, path, real) })
	default:
		tell(fmt.Sprintf("does not let you %s %.200s, which is outside the workspace", e.Kind, e.Target))
		f.listPath(e, path, real)
	}
}

func (f *follower) afterCall(check func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.checks) < maxBlocks {
		f.checks = append(f.checks, check)
	}
}

func (f *follower) callEnded() {
	f.mu.Lock()
	checks := f.checks
	f.checks = nil
	f.mu.Unlock()
	for _, check := range checks {
		check()
	}
}

func (f *follower) listPath(e event.Effect, path, real string) {
	g, write := grant.Grant{Kind: grant.Read, Value: real}, e.Kind != event.Read
	if write {
		g.Kind = grant.Write
	}
	if e.Kind == event.Delete && exists(real) && path == e.Target {
		g.Value = filepath.Dir(real) // it is the folder that changes
	}
	for e.Kind == event.Write && !exists(g.Value) { // the call may make the folders between
		g.Value = filepath.Dir(g.Value)
	}
	if !exists(g.Value) {
		return // it would fail outside too
	}
	b := &block{Decision: event.Decision{Rule: "outside-workspace", Reason: "outside the workspace", OWASP: "LLM06"}, target: path}
	if real != path { // a grant does not bring the link into the full tier
		b.Reason += ", and named through a link, so the agent may need to use the real path"
	}
	if !slices.Contains(e.Traits, event.Credential) && f.canGrant(g.Value, write) {
		b.Grants = []grant.Grant{g}
	}
	f.journal.list("files", e.Kind, b)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// lacks is for a folder of the command's, where it could plant a link to probe the user's files.
func lacks(dir, name string) bool {
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		_, err = root.Lstat(name)
	}
	return errors.Is(err, fs.ErrNotExist)
}

// allows is true while no command runs, since then nothing is refused.
func (f *follower) allows(path string, write bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.process == nil || f.process.Allows(path, write)
}

func (f *follower) canGrant(path string, write bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.checkLatePath(path, write)
	return err == nil && f.process != nil && f.process.CanGrant(path)
}
