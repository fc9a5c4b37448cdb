package sandbox

import "golang.org/x/sys/unix"

func archPathCalls() []pathCall {
	return []pathCall{{nr: unix.SYS_NEWFSTATAT, kind: stats, path: 1, flags: 3}}
}
