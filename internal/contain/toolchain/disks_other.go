//go:build !linux

package toolchain

// Only Linux has a sandbox, so no store is lent elsewhere.

func sameDevice(_, _ string) bool { return true }

func canHoldUpper(string) bool { return false }
