// Package seccomp assembles and installs a system call filter that allows
// whatever no rule names.
package seccomp

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is what the kernel does with a call.
type Action uint32

const (
	// Allow lets the call run, whatever later rules say.
	Allow Action = unix.SECCOMP_RET_ALLOW
	// Notify sends the call to the holder of the filter's listener.
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
)

// Refuse makes the call fail with e.
func Refuse(e syscall.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(e) }

// Rule applies Action to call Nr. Mask and Values narrow it by the low 32 bits
// of argument Arg, which is all that the kernel reads of a C int. With Mask
// alone, one of its bits must be set. With Values, the argument (under Mask, if
// there is one) must equal one of them.
type Rule struct {
	Nr     int
	Arg    int
	Mask   uint32
	Values []uint32
	Action Action
}

// Program is an assembled filter.
type Program []unix.SockFilter

// newestCall is the last call that was reviewed for the deny lists. Later ones
// fail as on an older kernel, which programs must cope with anyway. So does the
// x32 ABI, whose numbers have a high bit set.
const newestCall = unix.SYS_RSEQ_SLICE_YIELD

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	nrOffset   = 0
	archOffset = 4
	argsOffset = 16
)

// Assemble builds a filter in which the first matching rule decides. A call
// through a foreign ABI, where the numbers mean other things, kills the process.
func Assemble(rules []Rule) (Program, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("no system call filter for %s", runtime.GOARCH)
	}
	p := Program{
		load(archOffset), jump(unix.BPF_JEQ, arch, 1, 0), answer(unix.SECCOMP_RET_KILL_PROCESS),
		load(nrOffset), jump(unix.BPF_JGT, newestCall, 0, 1), answer(Refuse(unix.ENOSYS)),
	}
	for _, r := range rules {
		body := r.body()
		if len(body) > 255 || r.Arg < 0 || r.Arg > 5 {
			return nil, fmt.Errorf("the rule for system call %d does not fit a filter", r.Nr)
		}
		p = append(p, jump(unix.BPF_JEQ, uint32(r.Nr), 0, len(body)))
		p = append(p, body...)
	}
	return append(p, answer(Allow)), nil
}

// body either answers or falls through with the call's number loaded again.
func (r Rule) body() Program {
	if r.Mask == 0 && len(r.Values) == 0 {
		return Program{answer(r.Action)}
	}
	p := Program{load(argsOffset + 8*uint32(r.Arg))}
	if len(r.Values) == 0 {
		p = append(p, jump(unix.BPF_JSET, r.Mask, 0, 1))
	} else if r.Mask != 0 {
		p = append(p, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: r.Mask})
	}
	for i, v := range r.Values {
		if left := len(r.Values) - 1 - i; left > 0 {
			p = append(p, jump(unix.BPF_JEQ, v, left, 0))
		} else {
			p = append(p, jump(unix.BPF_JEQ, v, 0, 1))
		}
	}
	return append(p, answer(r.Action), load(nrOffset))
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, k uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func answer(a Action) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: uint32(a)}
}

// Install filters the calling thread, which must be locked and have
// no_new_privs set, and everything that it starts.
func (p Program) Install() error {
	_, err := p.install(0)
	return err
}

// Listen is Install for a filter with Notify rules, and returns its listener.
// Once the listener has received a call, only a fatal signal interrupts it.
func (p Program) Listen() (fd int, err error) {
	return p.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

func (p Program) install(flags uintptr) (int, error) {
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
