//go:build !amd64 && !arm64

package sandbox

func ownPathCalls() []pathCall { return nil }
