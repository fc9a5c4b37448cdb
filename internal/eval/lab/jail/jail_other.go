//go:build !linux

package jail

import "os/exec"

// Levels lists what may work on this system, strongest first.
func Levels() []Level { return []Level{None} }

// Apply does nothing on this system.
func (Spec) Apply(*exec.Cmd) {}

// Enter confines nothing on this system. It returns only if it fails.
func (s Spec) Enter(args []string) error {
	if err := s.linkPrograms(); err != nil {
		return err
	}
	return s.execute(args)
}
