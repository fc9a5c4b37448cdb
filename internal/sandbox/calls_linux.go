package sandbox

import "golang.org/x/sys/unix"

type callKind int

const (
	opens callKind = iota
	links
	unlinks
	checksAccess
)

// pathCall is a system call that takes a path, with the places of its arguments.
type pathCall struct {
	nr   int
	kind callKind
	path int // flags or a mode come next
	to   int // the second path of a link
}

func pathCalls() []pathCall {
	return append(legacyPathCalls(),
		pathCall{nr: unix.SYS_OPENAT, kind: opens, path: 1},
		pathCall{nr: unix.SYS_LINKAT, kind: links, path: 1, to: 3},
		pathCall{nr: unix.SYS_UNLINKAT, kind: unlinks, path: 1},
		pathCall{nr: unix.SYS_FACCESSAT, kind: checksAccess, path: 1},
		pathCall{nr: unix.SYS_FACCESSAT2, kind: checksAccess, path: 1},
	)
}
