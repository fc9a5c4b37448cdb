package run

import (
	"os"
	"syscall"
)

// lock takes file's lock, if it is free, until the file is closed.
func lock(file *os.File) bool {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
