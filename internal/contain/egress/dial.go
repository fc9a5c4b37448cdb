package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/host"
)

const (
	dialTimeout = 30 * time.Second
	dialStagger = 250 * time.Millisecond // before the next address is tried as well
)

// dial connects to an allowed host, through the company's proxy if there is one.
func (p *Proxy) dial(ctx context.Context, to host.Address, how reach) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via := p.upstreamFor("https", to)
	if via == nil {
		return p.dialDirect(ctx, to, how)
	}
	if blocked := p.checkResolved(ctx, to, how); blocked != nil {
		return nil, blocked
	}
	return p.dialThrough(ctx, via, to)
}

func (p *Proxy) dialDirect(ctx context.Context, to host.Address, how reach) (net.Conn, error) {
	addresses, err := p.resolve(ctx, to, how)
	if err != nil {
		return nil, err
	}
	return p.dialFirst(ctx, addresses, to.Port)
}

// resolve looks a name up once and returns those of its addresses that may be dialled.
func (p *Proxy) resolve(ctx context.Context, to host.Address, how reach) ([]netip.Addr, error) {
	if ip, ok := p.config.Resolve[to.Name]; ok {
		return []netip.Addr{ip}, nil
	}
	name := to.Name
	if how == reachHostPort {
		name = "localhost"
	}
	found, err := p.lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no address", to.Name)
	}
	var permitted []netip.Addr
	for _, ip := range found {
		if ip = ip.Unmap(); reachNeeded(ip) <= how || p.allowsIP(ip, to.Port) {
			permitted = append(permitted, ip)
		}
	}
	if permitted != nil {
		return permitted, nil
	}
	ip := found[0].Unmap()
	if reachNeeded(ip) == reachAll {
		return nil, &block{RulePrivate, fmt.Sprintf("it leads to the link-local or metadata address %s", ip), allow(host.Address{Name: ip.String(), Port: to.Port})}
	}
	return nil, &block{RulePrivate, fmt.Sprintf("it leads to the private address %s", ip), allow(to)}
}

func (p *Proxy) allowsIP(ip netip.Addr, port int) bool {
	rules, _ := p.rules() // a broken policy allows nothing
	return slices.ContainsFunc(rules, func(r Rule) bool {
		return !r.isLimited() && covers(r.Host, host.Address{Name: ip.String(), Port: port})
	})
}

func (p *Proxy) lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{ip}, nil
	}
	if host.IsLoopback(name) {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if p.config.Lookup != nil {
		return p.config.Lookup(ctx, name)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// dialFirst returns the first connection made, so that an address which drops
// packets, as IPv6 often does, costs little.
func (p *Proxy) dialFirst(ctx context.Context, addresses []netip.Addr, port int) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	var firstErr error
	for pending := 0; pending > 0 || len(addresses) > 0; {
		var next <-chan time.Time
		if len(addresses) > 0 {
			go func(to netip.AddrPort) {
				conn, err := p.dialAddress(ctx, to)
				select {
				case attempts <- attempt{conn, err}:
				case <-ctx.Done():
					if err == nil {
						conn.Close()
					}
				}
			}(netip.AddrPortFrom(addresses[0], uint16(port)))
			addresses, pending, next = addresses[1:], pending+1, time.After(dialStagger)
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			pending, firstErr = pending-1, cmp.Or(firstErr, a.err)
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, firstErr
}

func (p *Proxy) dialAddress(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if p.config.Dial != nil {
		return p.config.Dial(ctx, to)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}
