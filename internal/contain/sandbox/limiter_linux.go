package sandbox

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const samplePeriod = 200 * time.Millisecond

// limiter enforces the limits that the kernel cannot, and records overruns of all of them. While the
// whole machine is under the limits, a sample costs two small reads.
type limiter struct {
	Limits
	tree    processTree
	killAll func()
	group   cgroup

	sampling sync.WaitGroup
	stop     chan struct{}
	overruns Overruns
}

// startLimiter puts p's init in a cgroup if it can, and starts sampling. Call it before the command starts.
func startLimiter(limits Limits, p *Process) *limiter {
	l := &limiter{Limits: limits, tree: processTree(p.init), killAll: p.Kill, stop: make(chan struct{})}
	if limits == (Limits{}) {
		return l
	}
	if parent := delegatedParent(cgroupRoot, readKernelFile(ownCgroup), os.Geteuid()); parent != "" && l.Memory > 0 {
		l.group, _ = newCgroup(parent, p.init, l.Memory) // without one, sampling enforces the limit
	}
	l.sampling.Go(func() {
		ticker := time.NewTicker(samplePeriod)
		defer ticker.Stop()
		for {
			select {
			case <-l.stop:
				return
			case <-ticker.C:
				l.sample()
			}
		}
	})
	return l
}

// close stops sampling, once everything inside is dead. l may be nil.
func (l *limiter) close() {
	if l != nil {
		close(l.stop)
		l.sampling.Wait()
		l.overruns.Killed += l.group.close()
	}
}

// Overruns says which limits the command ran into. Call it after [Process.Wait].
func (p *Process) Overruns() Overruns { return p.limiter.overruns }

func (l *limiter) sample() {
	// A system that emulates Linux may report 0 tasks here, which tells nothing.
	_, count, _ := strings.Cut(readKernelFile("/proc/loadavg"), "/")
	all := numberAfter(count, "")
	manyTasks := l.Processes > 0 && (all == 0 || all >= int64(l.Processes))
	muchMemory := l.Memory > 0 && l.group == "" && sumKiB("/proc/meminfo", "AnonPages:", "Shmem:") > l.Memory
	if !manyTasks && !muchMemory {
		return
	}
	members := l.tree.members()
	if manyTasks {
		l.checkProcesses(members)
	}
	if muchMemory {
		l.checkMemory(members)
	}
}

func (l *limiter) checkProcesses(members []member) {
	tasks := 0
	for _, m := range members {
		tasks += m.threads
	}
	l.overruns.Processes = l.overruns.Processes || tasks >= l.Processes
	if tasks > l.Processes+initTasks+reservedTasks { // RLIMIT_NPROC does not bind root
		l.overruns.Ended = true
		l.killAll()
	}
}

// checkMemory kills the largest processes until the rest fit, as the kernel does in a cgroup.
func (l *limiter) checkMemory(members []member) {
	var total int64
	for i, m := range members {
		if !sharesMemory(m.pid, m.parent) {
			members[i].memory = heldMemory(m.pid)
			total += members[i].memory
		}
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(b.memory, a.memory) })
	for _, m := range members {
		if total <= l.Memory {
			return
		}
		if total -= m.memory; l.tree.kill(m.pid) {
			l.overruns.Killed++
		}
	}
}

// heldMemory returns a process's memory, without file cache. A page that forked workers share counts
// once, unless the process has made its smaps unreadable.
func heldMemory(pid int) int64 {
	dir := "/proc/" + strconv.Itoa(pid)
	if share := sumKiB(dir+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:"); share > 0 {
		return share
	}
	return sumKiB(dir+"/status", "RssAnon:", "RssShmem:")
}

// sharesMemory is true between vfork and exec, when a child seems as large as its parent.
func sharesMemory(pid, parent int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(parent), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}

// sumKiB adds up some of a file's lines, and returns bytes.
func sumKiB(file string, keys ...string) (bytes int64) {
	text := readKernelFile(file)
	for _, key := range keys {
		bytes += numberAfter(text, key) << 10
	}
	return bytes
}

type member struct {
	procStat
	pid    int
	memory int64
}

// members lists init's descendants, in either tier.
func (f processTree) members() []member {
	children := map[int][]member{}
	for _, pid := range processes() {
		if l, ok := readProcStat(pid); ok {
			children[l.parent] = append(children[l.parent], member{procStat: l, pid: pid})
		}
	}
	found := children[int(f)]
	delete(children, int(f))
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // a PID that was reused meanwhile could form a cycle
	}
	return found
}

// kill checks the process through a pidfd first, since its PID may have been reused outside.
func (f processTree) kill(pid int) bool {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	return f.has(pid) && unix.PidfdSendSignal(process, unix.SIGKILL, nil, 0) == nil
}
