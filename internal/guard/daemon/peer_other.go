//go:build !linux && !darwin

package daemon

import "os"

func peerOf(uintptr) (peer, error) { return peer{uid: os.Geteuid()}, nil }
