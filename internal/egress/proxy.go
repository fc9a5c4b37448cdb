package egress

import (
	"crypto/rand"
	"errors"
	"net"

	"github.com/cordon/cordon/internal/host"
)

// Proxy judges and carries connections. For now it refuses them all.
type Proxy struct{}

func New(Config) (*Proxy, error)                          { return &Proxy{}, nil }
func Placeholder(string) string                           { return rand.Text() }
func (*Proxy) Close() error                               { return nil }
func (*Proxy) Recheck()                                   {}
func (*Proxy) ServeProxy(c net.Conn)                      { c.Close() }
func (*Proxy) Ports(string) []int                         { return nil }
func (*Proxy) ServeDirect(c net.Conn, _ host.Address)     { c.Close() }
func (*Proxy) Trust(dir string) (env []string, err error) { return nil, errors.ErrUnsupported }
