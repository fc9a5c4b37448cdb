//go:build unix

package rules

import (
	"os"
	"syscall"
)

func sameOwner(p string, other os.FileInfo) bool {
	info, err := os.Stat(p)
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == other.Sys().(*syscall.Stat_t).Uid
}
