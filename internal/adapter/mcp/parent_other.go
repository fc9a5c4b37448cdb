//go:build !linux && !darwin && !windows

package mcp

func processInfo(int) processEntry { return processEntry{} }
