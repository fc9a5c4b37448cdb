package sandbox

import "golang.org/x/sys/unix"

func ownPathCalls() []pathCall {
	return []pathCall{{nr: unix.SYS_NEWFSTATAT, kind: stats, path: 1, flags: 3}}
}
