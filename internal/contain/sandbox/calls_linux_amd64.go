package sandbox

import "golang.org/x/sys/unix"

// archPathCalls are the calls that not every architecture has, such as the forms without a dirfd.
func archPathCalls() []pathCall {
	return []pathCall{
		{nr: unix.SYS_OPEN, kind: opens},
		{nr: unix.SYS_LINK, kind: links, to: 1},
		{nr: unix.SYS_UNLINK, kind: unlinks},
		{nr: unix.SYS_ACCESS, kind: checksAccess},
		{nr: unix.SYS_STAT, kind: stats},
		{nr: unix.SYS_LSTAT, kind: stats, noFollow: true},
		{nr: unix.SYS_NEWFSTATAT, kind: stats, path: 1, flags: 3},
	}
}
