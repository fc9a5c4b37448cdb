package network

import (
	"encoding/binary"
	"iter"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// A listener is a listening socket as sock_diag(7) describes it.
type listener struct {
	cookie uint64

	at     netip.AddrPort // TCP
	v6Only bool

	kind int // Unix
	name string
	file fileID
}

// overlaps reports whether l and a socket at the given address could be offered
// the same connection.
func (l listener) overlaps(at netip.AddrPort) bool {
	mine, theirs := l.at.Addr(), at.Addr()
	if l.at.Port() != at.Port() {
		return false
	}
	if mine.Is4() != theirs.Is4() {
		return mine == netip.IPv6Unspecified() && !l.v6Only || theirs == netip.IPv6Unspecified()
	}
	return mine == theirs || mine.IsUnspecified() || theirs.IsUnspecified()
}

// diag is a NETLINK_SOCK_DIAG socket.
type diag struct {
	fd     int
	buffer [32 << 10]byte // the most that the kernel puts in one message
}

// From linux/unix_diag.h and linux/inet_diag.h.
const (
	sizeofUnixRequest, sizeofUnixReply = 24, 16
	sizeofInetRequest, sizeofInetReply = 56, 72

	unixShowName, unixShowFile = 1, 2
	unixName, unixFile         = 0, 1
	inetV6Only                 = 11
)

// listeners visits the listening Unix or TCP sockets of one family.
func (d *diag) listeners(family int, visit func(listener)) error {
	parse, size := parseInet, sizeofInetReply
	if family == unix.AF_UNIX {
		parse, size = parseUnix, sizeofUnixReply
	}
	if err := unix.Send(d.fd, listenersRequest(family), 0); err != nil {
		return err
	}
	for {
		length, err := unix.Read(d.fd, d.buffer[:])
		if err == unix.EINTR {
			continue
		}
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(d.buffer[:length])
		if err != nil {
			return err
		}
		for _, m := range messages {
			switch last := m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR; {
			case last && len(m.Data) >= 4:
				if code := int32(binary.NativeEndian.Uint32(m.Data)); code < 0 {
					return unix.Errno(-code)
				}
				return nil
			case len(m.Data) < size:
				return unix.EBADMSG
			}
			visit(parse(m.Data))
		}
	}
}

func listenersRequest(family int) []byte {
	size := sizeofInetRequest
	if family == unix.AF_UNIX {
		size = sizeofUnixRequest
	}
	request := make([]byte, unix.SizeofNlMsghdr+size)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.SizeofNlMsghdr:]
	body[0] = byte(family)
	binary.NativeEndian.PutUint32(body[4:], 1<<stateListening)
	if family == unix.AF_UNIX {
		binary.NativeEndian.PutUint32(body[12:], unixShowName|unixShowFile)
	} else {
		body[1] = unix.IPPROTO_TCP
	}
	return request
}

// parseUnix reads a struct unix_diag_msg and its attributes.
func parseUnix(m []byte) listener {
	l := listener{kind: int(m[1]), cookie: parseCookie(m[8:])}
	for kind, value := range attributes(m[sizeofUnixReply:]) {
		switch {
		case kind == unixName:
			l.name = string(value)
		case kind == unixFile && len(value) >= 8:
			const minorBits = 20 // the kernel's own encoding, not stat's
			inode, device := binary.NativeEndian.Uint32(value), binary.NativeEndian.Uint32(value[4:])
			l.file = fileID{unix.Mkdev(device>>minorBits, device&(1<<minorBits-1)), uint64(inode)}
		}
	}
	return l
}

// parseInet reads a struct inet_diag_msg and its attributes.
func parseInet(m []byte) listener {
	ip := netip.AddrFrom4([4]byte(m[8:]))
	if m[0] == unix.AF_INET6 {
		ip = netip.AddrFrom16([16]byte(m[8:])).Unmap()
	}
	l := listener{at: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(m[4:])), cookie: parseCookie(m[44:])}
	for kind, value := range attributes(m[sizeofInetReply:]) {
		if kind == inetV6Only && len(value) > 0 {
			l.v6Only = value[0] != 0
		}
	}
	return l
}

func parseCookie(b []byte) uint64 {
	return uint64(binary.NativeEndian.Uint32(b)) | uint64(binary.NativeEndian.Uint32(b[4:]))<<32
}

func attributes(b []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(b) >= unix.SizeofNlAttr {
			size := int(binary.NativeEndian.Uint16(b))
			if size < unix.SizeofNlAttr || size > len(b) || !yield(binary.NativeEndian.Uint16(b[2:]), b[unix.SizeofNlAttr:size]) {
				return
			}
			b = b[min((size+3)&^3, len(b)):]
		}
	}
}
