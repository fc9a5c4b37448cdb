package network

import (
	"golang.org/x/sys/unix"
)

// HasUnixLandlock reports whether Unix datagram sockets can be allowed here.
func HasUnixLandlock() bool {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= 9 && canDuplicate()
}
