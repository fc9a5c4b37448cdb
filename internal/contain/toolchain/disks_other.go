//go:build !linux

package toolchain

// Only Linux has a sandbox, so nothing is overlaid elsewhere.

func sameDevice(_, _ string) bool { return true }

func canHoldUpper(string) bool { return false }
