//go:build !unix

package signing

import "os/exec"

// detach has nothing to do where there is no sandbox.
func detach(*exec.Cmd) {}
