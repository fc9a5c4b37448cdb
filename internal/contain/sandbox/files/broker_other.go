//go:build !linux

package files

import (
	"errors"
	"os"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A Broker exists only on Linux.
type Broker struct{}

// New fails on this system.
func New(Config) (*Broker, error) { return nil, errors.ErrUnsupported }

func (*Broker) Roots() []string                      { return nil }
func (*Broker) Checkout() string                     { return "" }
func (*Broker) Traps(...*os.File) []notify.Trap      { return nil }
func (*Broker) Report() []Change                     { return nil }
func (*Broker) Written() []string                    { return nil }
func (*Broker) FilterSecrets(SecretFilter)           {}
func (*Broker) Inspect(string)                       {}
func (*Broker) Touched(string) bool                  { return false }
func (*Broker) Own() map[string][]byte               { return nil }
func (*Broker) LinkFrom(...string)                   {}
func (*Broker) Close() error                         { return nil }
func (*Broker) Unprotect([]string)                   {}
func (*Broker) Unprotection(path, why string) string { return "" }
