// Package tune helps to adjust a policy from the audit log: it sums up
// interruptions, replays sessions under another policy, and suggests settings.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/store"
)

// Log is the part of a store that tuning reads.
type Log interface {
	Log(context.Context, store.Query) iter.Seq2[store.Entry, error]
	Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error]
}

// Policies returns the policy for the sessions of a workspace. Client is empty
// unless they went through a server.
type Policies func(workspace, client string) (*policy.Policy, error)

// bySandbox reports whether r is a block by the sandbox. An agent inside cannot forge one: it chooses
// its tool and session names, but its sessions always contain "@".
func bySandbox(r event.Record) bool {
	return strings.HasPrefix(r.Event.Tool, policy.SandboxTool) && strings.HasPrefix(r.Session, "run-") && !strings.Contains(r.Session, "@")
}

// enforced returns the verdict that d has outside shadow mode.
func enforced(d event.Decision) event.Verdict { return cmp.Or(d.Shadowed, d.Verdict) }

// action says in a few words what d stopped, such as "Contacting docs.example".
func action(d event.Decision) string {
	text, _, _ := strings.Cut(d.Reason, ": ")
	return text
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
