//go:build !amd64

package sandbox

func legacyPathCalls() []pathCall { return nil }
