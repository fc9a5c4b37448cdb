//go:build !linux && !darwin && !windows

package mcp

func describe(int) ancestor { return ancestor{} }
