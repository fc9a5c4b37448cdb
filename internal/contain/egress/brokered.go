package egress

import (
	"context"

	"github.com/cordon/cordon/internal/base/host"
)

// Admit holds a connection that a broker makes for the sandbox, such as git's over SSH, to what closes
// a brokered host: an exclusion, a broken policy and narrowing. The context ends when one of those
// comes to apply. The caller must call done.
func (p *Proxy) Admit(ctx context.Context, to host.Address) (_ context.Context, done func(), _ error) {
	blocked := p.closed(to)
	if blocked == nil {
		blocked = p.checkRate()
	}
	if p.report(to, nil, RuleBrokered, blocked); blocked != nil {
		return nil, nil, Refusal(p.message(blocked, to))
	}
	ctx, cancel := context.WithCancel(ctx)
	unwatch := p.watch(func() bool { return p.closed(to) == nil }, cancel)
	return ctx, func() { unwatch(); cancel() }, nil
}

// A Refusal has been reported to OnDecision. Its text is for the client.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// closed returns the block for a host that needs no rule, but may not be reached now.
func (p *Proxy) closed(to host.Address) *block {
	a := p.configured(to)
	if a.needsApproval = a.narrowed; a.narrowed && !a.excluded {
		return a.denial(to)
	}
	return a.shut(to)
}

// shut returns the block for a host that the user's rules exclude, or may exclude.
func (a access) shut(to host.Address) *block {
	if !a.excluded && !a.policyBroken {
		return nil
	}
	return access{excluded: a.excluded, policyBroken: a.policyBroken}.denial(to)
}
