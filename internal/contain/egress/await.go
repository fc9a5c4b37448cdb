package egress

import (
	"context"

	"github.com/cordon/cordon/internal/base/host"
)

// await gives the user time to allow a host that would be refused. It decides nothing: the
// caller judges the connection afterwards, and calls release when that has ended.
func (p *Proxy) await(ctx context.Context, to host.Address) (release func()) {
	if p.config.Await != nil && to.Name != "" {
		if _, blocked := p.access(to); blocked != nil && len(blocked.grants) > 0 {
			return p.config.Await(ctx, Decision{Host: to, Rule: blocked.rule, Reason: blocked.reason, Grants: blocked.grants})
		}
	}
	return func() {}
}
