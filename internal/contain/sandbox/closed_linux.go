package sandbox

import (
	"net"

	"github.com/cordon/cordon/internal/base/host"
)

// closedGateway lets nothing out.
type closedGateway struct{}

func (closedGateway) ServeProxy(net.Conn)                {}
func (closedGateway) Ports(string) []int                 { return nil }
func (closedGateway) ServeDirect(net.Conn, host.Address) {}
