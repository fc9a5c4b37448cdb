package sandbox

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// family is the descendants of a fallback sandbox's init, whose PID it holds.
// With no PID namespace, they can name the user's other processes, so the
// supervisor checks the target of each call that Landlock does not. Targets are
// in registers, which is why a checked call can be passed on.
type family int

func (f family) traps(abi landlockABI) []notify.Trap {
	const anyPID = 1<<32 - 1 // but 0, which is the caller
	traps := []notify.Trap{
		{Nr: unix.SYS_SETPRIORITY, Handle: f.byPriorityTarget(unix.PRIO_PROCESS)},
		{Nr: unix.SYS_IOPRIO_SET, Handle: f.byPriorityTarget(1)},
		// Init's group is the only one in the sandbox's sessions that is not the family's.
		{Nr: unix.SYS_SETPGID, Arg: 1, Values: []uint32{uint32(f)}, Handle: func(*notify.Call) notify.Reply {
			return notify.Errno(unix.EPERM)
		}},
	}
	byProcess := func(c *notify.Call) notify.Reply { return f.process(c, c.Int(0)) }
	for _, nr := range []int{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER} {
		traps = append(traps, notify.Trap{Nr: nr, Mask: anyPID, Handle: byProcess})
	}
	if abi >= abiScopes {
		return traps
	}
	for _, nr := range []int{unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
		traps = append(traps, notify.Trap{Nr: nr, Handle: byProcess})
	}
	return append(traps,
		notify.Trap{Nr: unix.SYS_KILL, Handle: f.bySignalTarget(0)},
		notify.Trap{Nr: unix.SYS_FCNTL, Arg: 1, Values: []uint32{unix.F_SETOWN}, Handle: f.bySignalTarget(2)},
	)
}

// byPriorityTarget judges (which, who), where which counts process, group, user.
func (f family) byPriorityTarget(process int) func(*notify.Call) notify.Reply {
	return func(c *notify.Call) notify.Reply {
		switch c.Int(0) {
		case process:
			return f.process(c, c.Int(1))
		case process + 1:
			return f.group(c.Int(1))
		}
		return notify.Errno(unix.EPERM)
	}
}

func (f family) bySignalTarget(arg int) func(*notify.Call) notify.Reply {
	return func(c *notify.Call) notify.Reply {
		switch target := c.Int(arg); {
		case target == -1: // everyone
			return notify.Errno(unix.EPERM)
		case target < 0:
			return f.group(-target)
		default:
			return f.process(c, target)
		}
	}
}

func (f family) process(c *notify.Call, pid int) notify.Reply {
	if pid == 0 || pid == c.Pid || f.has(pid) {
		return notify.Continue()
	}
	if _, exists := lineageOf(pid); !exists {
		return notify.Errno(unix.ESRCH)
	}
	return notify.Errno(unix.EPERM)
}

// group needs to find only one member: a group lies in one session, and the
// family shares no session with an outsider.
func (f family) group(id int) notify.Reply {
	if id == 0 {
		return notify.Continue()
	}
	for _, pid := range processes() {
		if l, ok := lineageOf(pid); ok && l.group == id {
			if f.has(pid) {
				return notify.Continue()
			}
			return notify.Errno(unix.EPERM)
		}
	}
	return notify.Errno(unix.ESRCH)
}

func (f family) has(pid int) bool {
	for pid > 1 {
		l, _ := lineageOf(pid)
		if pid = l.parent; pid == int(f) {
			return true
		}
	}
	return false
}

type lineage struct{ parent, group, threads int }

func lineageOf(pid int) (l lineage, ok bool) {
	stat := readSetting("/proc/" + strconv.Itoa(pid) + "/stat")
	// The name before these fields may hold anything, parentheses too.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 18 {
		return l, false
	}
	l.parent, _ = strconv.Atoi(fields[1])
	l.group, _ = strconv.Atoi(fields[2])
	l.threads, _ = strconv.Atoi(fields[17])
	return l, true
}

// processes lists the newest first, as far as their numbers tell.
func processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	slices.Reverse(pids)
	return pids
}

// killChildren kills and reaps the children of this process that are chosen,
// and reports whether there were any. Their own children then become ours, so
// callers repeat it. A child's number cannot be reused before it is reaped.
func killChildren(chosen func(pid int) bool) bool {
	self, ownGroup := unix.Getpid(), unix.Getpgrp()
	var killed []int
	for _, pid := range processes() {
		if l, _ := lineageOf(pid); l.parent == self && chosen(pid) {
			if l.group > 1 && l.group != ownGroup {
				_ = unix.Kill(-l.group, unix.SIGKILL) // one step, which forking cannot outrun
			}
			_ = unix.Kill(pid, unix.SIGKILL)
			killed = append(killed, pid)
		}
	}
	for _, pid := range killed {
		// Not blocking: a dead child cannot be reaped while a live orphan traces it.
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG|unix.WALL, nil)
	}
	return len(killed) > 0
}

// killStrays ends what a fallback sandbox left to the supervisor when its init
// was killed. They differ from our other children by their seccomp filters.
func killStrays() {
	filters := func(process string) int {
		_, rest, _ := strings.Cut(readSetting("/proc/"+process+"/status"), "\nSeccomp_filters:\t")
		count, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.Atoi(count)
		return n
	}
	own := filters("self")
	for killChildren(func(pid int) bool {
		session, _ := unix.Getsid(pid)
		ownSession, _ := unix.Getsid(0)
		return session != ownSession && filters(strconv.Itoa(pid)) > own
	}) {
	}
}
