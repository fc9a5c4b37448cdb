package registry

import (
	"net/url"
	"strings"
	"testing"
)

// FuzzEndpoint checks that a registry's address means the same when read again,
// and holds no login.
func FuzzEndpoint(f *testing.F) {
	for _, seed := range []string{"sparse+https://u:p@Index.Example:8443/a%2Fb?c", "http://[::1]/", "http://a..", " https://bücher.example. "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		e, ok := source{address: address}.endpoint("tool")
		if !ok {
			return
		}
		again, ok := source{address: e.Address()}.endpoint("tool")
		u, err := url.Parse(e.Address())
		if !ok || err != nil || again.Address() != e.Address() || u.User != nil || strings.ContainsAny(e.Authorization, "\r\n") {
			t.Errorf("%q is read as %q and then as %q", address, e.Address(), again.Address())
		}
	})
}
