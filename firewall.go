package cordon

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
)

// Options configures a [Firewall]. The zero value is ready to use.
type Options struct {
	// Policy is the policy to apply; nil means [DefaultPolicy].
	Policy *Policy
	// Store keeps the audit log and lets sessions resume. Without one, sessions
	// live in memory alone.
	Store Store
	// Key keys the fingerprints by which secrets are recognised. With a Store it
	// must be at least 16 secret bytes, and the same each time.
	Key []byte
	// Judge answers for escalate rules, in place of any that the policy names.
	// With neither, they take their fallback.
	Judge Judge
	// WithoutClassifier turns off every list of attack phrases, to show what
	// holds when an attack's wording is new.
	WithoutClassifier bool
}

// Store keeps records. It must be safe for concurrent use.
type Store interface {
	// Append returns once r is durable. It fails if the session has a record
	// with r's Seq already. If that error is [ErrConflict], the session reads what
	// it missed and decides again, so several processes can share it.
	Append(ctx context.Context, r Record) error
	// Records yields a session's records whose Seq is above after, in order.
	Records(ctx context.Context, session string, after int64) iter.Seq2[Record, error]
}

// Judge gives a second opinion. It must be safe for concurrent use.
type Judge interface {
	// Judge answers for an escalate rule. Allow clears the effect if the rule has
	// judge_may_clear. Otherwise an answer milder than the rule's fallback is not
	// taken, and on an error the fallback stands. To have no opinion, return
	// q.Proposed.Verdict.
	Judge(ctx context.Context, q Question) (Verdict, error)
}

// Firewall judges the sessions of any number of agents by one policy. It is
// safe for concurrent use.
type Firewall struct {
	options Options
	policy  atomic.Pointer[Policy]
}

// New returns a firewall.
func New(options Options) (*Firewall, error) {
	const shortestKey = 16
	switch {
	case len(options.Key) >= shortestKey:
		options.Key = slices.Clone(options.Key)
	case options.Store != nil || len(options.Key) > 0:
		return nil, errors.New("cordon: Options.Key must hold at least 16 bytes, and a Store needs one")
	default:
		options.Key = []byte(rand.Text())
	}
	f := &Firewall{options: options}
	f.SetPolicy(options.Policy)
	return f, nil
}

// SetPolicy replaces the policy, in open sessions too. Nil means [DefaultPolicy].
func (f *Firewall) SetPolicy(p *Policy) { f.policy.Store(p) }
