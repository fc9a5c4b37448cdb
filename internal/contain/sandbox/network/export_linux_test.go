package network

// PretendLandlock makes the supervisor act as on a kernel with that version.
func PretendLandlock(abi int) (undo func()) {
	real := landlockABI
	landlockABI = func() int { return min(abi, real()) }
	return func() { landlockABI = real }
}

// HasUnixLandlock reports whether Unix datagram sockets can be allowed here.
func HasUnixLandlock() bool { return landlockABI() >= landlockUnixPaths && canDuplicate() }
