package policy

import (
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// Openings are the ways in which a sandbox lets a command change things that neither its proxy judges nor undo restores.
type Openings struct {
	// Network is true if every host can be reached.
	Network bool
	// Ports are those of the loopback that lead to servers outside.
	Ports []int
	// Servers is true if another machine can be reached on a port that is not the web's.
	Servers bool
	// Files is true if a path outside the workspace can be written.
	Files bool
	// Credentials is true if the user has had secrets brokered, or has left some in sight.
	Credentials bool
}

// Openings returns those that the settings make.
func (s Sandbox) Openings() Openings {
	o := Openings{Network: s.AllowNetwork, Ports: slices.Clone(s.HostPorts), Files: len(s.Write) > 0}
	o.Credentials = len(s.Credentials)+len(s.KeepEnv)+len(s.Show) > 0 || s.AcceptVisibleSecrets
	for _, h := range s.Hosts {
		o.Allow(h)
	}
	return o
}

// Allow adds what allowing a host opens.
func (o *Openings) Allow(h host.Pattern) {
	switch {
	case h.Excluded || h.Port == 0:
	case host.IsLoopback(h.Name):
		o.Ports = append(o.Ports, h.Port)
	case h.Port != 80 && h.Port != 443:
		o.Servers = true
	}
}

// None reports whether there is no opening.
func (o Openings) None() bool { return !o.MayReachData(0) && !o.Credentials }

// MayReachData reports whether a database on a port, or on any if that is 0, may hold data that lies outside.
func (o Openings) MayReachData(port int) bool {
	return o.Network || o.Servers || o.Files || slices.Contains(o.Ports, port) || port == 0 && len(o.Ports) > 0
}
