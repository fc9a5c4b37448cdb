//go:build !linux

package run

import "os"

func lock(*os.File) bool { return false }
