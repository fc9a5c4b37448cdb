package sandbox

import "golang.org/x/sys/unix"

// legacyPathCalls are the forms without a folder descriptor, which newer architectures lack.
func legacyPathCalls() []pathCall {
	return []pathCall{
		{nr: unix.SYS_OPEN, kind: opens},
		{nr: unix.SYS_LINK, kind: links, to: 1},
		{nr: unix.SYS_UNLINK, kind: unlinks},
		{nr: unix.SYS_ACCESS, kind: checksAccess},
	}
}
