package sandbox

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// processTree is the descendants of a sandbox's init, named by init's PID. The fallback tier has no
// PID namespace, so they can name the user's other processes, and the supervisor checks the target of
// each call that Landlock does not cover. Targets are in registers, which cannot change, so a checked
// call can go on to the kernel.
type processTree int

func (f processTree) traps(abi landlockABI) []notify.Trap {
	const anyPID = 1<<32 - 1 // as a mask, matches all but 0, which means the caller
	traps := []notify.Trap{
		{Nr: unix.SYS_SETPRIORITY, Handle: f.byPriorityTarget(unix.PRIO_PROCESS)},
		{Nr: unix.SYS_IOPRIO_SET, Handle: f.byPriorityTarget(1)},
		// Init's group is the only one in the sandbox's sessions that holds a process outside the tree.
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

// byPriorityTarget checks the arguments (which, who). The values of which are process, group and user, in a row.
func (f processTree) byPriorityTarget(process int) func(*notify.Call) notify.Reply {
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

func (f processTree) bySignalTarget(arg int) func(*notify.Call) notify.Reply {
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

func (f processTree) process(c *notify.Call, pid int) notify.Reply {
	if pid == 0 || pid == c.Pid || f.has(pid) {
		return notify.Continue()
	}
	if _, exists := readProcStat(pid); !exists {
		return notify.Errno(unix.ESRCH)
	}
	return notify.Errno(unix.EPERM)
}

// group checks just one member: a group lies in one session, and no session has processes both inside
// and outside the tree.
func (f processTree) group(id int) notify.Reply {
	if id == 0 {
		return notify.Continue()
	}
	for _, pid := range processes() {
		if l, ok := readProcStat(pid); ok && l.group == id {
			if f.has(pid) {
				return notify.Continue()
			}
			return notify.Errno(unix.EPERM)
		}
	}
	return notify.Errno(unix.ESRCH)
}

func (f processTree) has(pid int) bool {
	for pid > 1 {
		l, _ := readProcStat(pid)
		if pid = l.parent; pid == int(f) {
			return true
		}
	}
	return false
}

type procStat struct{ parent, group, threads int }

func readProcStat(pid int) (l procStat, ok bool) {
	stat := readKernelFile("/proc/" + strconv.Itoa(pid) + "/stat")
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

// processes lists all PIDs, highest and so usually newest first.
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

// killChildren kills and reaps the chosen children of this process, and reports whether there were
// any. Their own children then become ours, so callers repeat it. A child's PID cannot be reused
// before it is reaped.
func killChildren(chosen func(pid int) bool) bool {
	self, ownGroup := unix.Getpid(), unix.Getpgrp()
	var killed []int
	for _, pid := range processes() {
		if l, _ := readProcStat(pid); l.parent == self && chosen(pid) {
			if l.group > 1 && l.group != ownGroup {
				_ = unix.Kill(-l.group, unix.SIGKILL) // the whole group at once, so that a fork loop cannot outrun it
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

// killOrphans kills the processes that the supervisor inherited when a fallback sandbox's init was
// killed. They have more seccomp filters than our other children.
func killOrphans() {
	filters := func(process string) int64 {
		return numberAfter(readKernelFile("/proc/"+process+"/status"), "Seccomp_filters:")
	}
	own := filters("self")
	for killChildren(func(pid int) bool {
		session, _ := unix.Getsid(pid)
		ownSession, _ := unix.Getsid(0)
		return session != ownSession && filters(strconv.Itoa(pid)) > own
	}) {
	}
}
