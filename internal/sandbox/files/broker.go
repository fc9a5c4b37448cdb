package files

import "github.com/cordon/cordon/internal/sandbox/notify"

// A Broker answers a sandbox's system calls that change files.
type Broker struct{ roots []string }

// New returns a Broker for c.
func New(c Config) (*Broker, error) { return &Broker{roots: []string{c.Workspace}}, nil }

// Roots returns the trees that are written only through b.
func (b *Broker) Roots() []string { return b.roots }

// Traps returns the calls that b must answer.
func (b *Broker) Traps() []notify.Trap { return nil }

// Report lists changed things that will run outside.
func (b *Broker) Report() []Change { return nil }

// Close releases b.
func (b *Broker) Close() error { return nil }

// Describe lists the protected names.
func Describe() []string { return nil }
