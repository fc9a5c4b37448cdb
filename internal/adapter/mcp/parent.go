package mcp

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
)

// processEntry describes a running process.
type processEntry struct {
	name   string
	parent int
	// started tells it from an earlier process of the same id.
	started string
}

// ClientSession names a session after the running client that started this
// process, so that all the servers of that client share it.
func ClientSession() string {
	pid := os.Getppid()
	a := processInfo(pid)
	for a.parent > 1 && isLauncher(a.name) {
		pid, a = a.parent, processInfo(a.parent)
	}
	return fmt.Sprintf("mcp-%.8x", sha256.Sum256(fmt.Append(nil, pid, " ", a.started)))
}

// isLauncher reports whether a program is one that clients put in front of each server.
func isLauncher(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "env", "timeout", "disclaimer", "cmd.exe"}, strings.ToLower(name))
}
