package network

import (
	"errors"
	"os"

	"github.com/cordon/cordon/internal/sandbox/notify"
)

// Network is the supervisor's side of one sandbox's network.
type Network struct{ mode Mode }

// New claims what the sandbox needs on the host, such as published ports.
func New(o Options) (*Network, error) {
	if o.Config != nil {
		if err := o.Config.validate(); err != nil {
			return nil, err
		}
	}
	return &Network{o.mode()}, nil
}

// Mode is what init must pass to Prepare and Confine.
func (n *Network) Mode() Mode { return n.mode }

// Env gives the proxy variables as NAME=VALUE, or none in Open mode.
func (n *Network) Env() []string { return nil }

// Files gives the files that the full tier must mount.
func (n *Network) Files() []File { return nil }

// Attach waits for init's Prepare and starts serving. It takes over link.
func (n *Network) Attach(link *os.File) error { return nil }

// Traps gives the system calls that the supervisor must answer.
func (n *Network) Traps() []notify.Trap { return nil }

// Close ends every listener and connection.
func (n *Network) Close() error { return nil }

// Prepare sets up the network namespace. It takes over link.
func Prepare(mode Mode, link *os.File) error { return nil }

// Confine restricts the calling thread, which must be locked.
func Confine(mode Mode) error { return errors.New("network confinement is not built yet") }
