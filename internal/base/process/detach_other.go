//go:build !unix

package process

import "os/exec"

// Detach has nothing to do where there is no sandbox.
func Detach(*exec.Cmd) {}
