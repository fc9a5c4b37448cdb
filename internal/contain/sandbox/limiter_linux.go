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

// limiter holds a sandbox to the limits that the kernel does not, and notices
// those that it does. A look costs two small reads while the whole machine is under them.
type limiter struct {
	Limits
	family  family
	killAll func()
	group   cgroup

	working  sync.WaitGroup
	stop     chan struct{}
	overruns Overruns
}

// newLimiter starts to put p's init in a cgroup, which takes the kernel some milliseconds.
func newLimiter(limits Limits, p *Process) *limiter {
	l := &limiter{Limits: limits, family: family(p.init), killAll: p.Kill, stop: make(chan struct{})}
	l.working.Go(func() {
		if parent := delegatedParent(cgroupRoot, readSetting(ownCgroup), os.Geteuid()); parent != "" && l.Memory > 0 {
			l.group, _ = newCgroup(parent, int(l.family), l.Memory) // without one, sampling holds the limit
		}
	})
	return l
}

// begin must return before the command starts.
func (l *limiter) begin() {
	if l.working.Wait(); l.Limits == (Limits{}) {
		return
	}
	l.working.Go(func() {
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
}

// end is for when everything inside is dead. l may be nil.
func (l *limiter) end() {
	if l != nil {
		close(l.stop)
		l.working.Wait()
		l.overruns.Killed += l.group.close()
	}
}

// Overruns says which limits the command ran into. Call it after [Process.Wait].
func (p *Process) Overruns() Overruns { return p.limiter.overruns }

func (l *limiter) sample() {
	// A system that imitates Linux may count no tasks here, which rules nothing out.
	_, count, _ := strings.Cut(readSetting("/proc/loadavg"), "/")
	all := numberAfter(count, "")
	crowded := l.Processes > 0 && (all == 0 || all >= int64(l.Processes))
	full := l.Memory > 0 && l.group == "" && kibibytes("/proc/meminfo", "AnonPages:", "Shmem:") > l.Memory
	if !crowded && !full {
		return
	}
	members := l.family.members()
	if crowded {
		l.checkProcesses(members)
	}
	if full {
		l.checkMemory(members)
	}
}

func (l *limiter) checkProcesses(members []member) {
	tasks := 0
	for _, m := range members {
		tasks += m.threads
	}
	l.overruns.Processes = l.overruns.Processes || tasks >= l.Processes
	if tasks > l.Processes+initTasks+spareTasks { // which the kernel lets root have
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
		if total -= m.memory; l.family.kill(m.pid) {
			l.overruns.Killed++
		}
	}
}

// heldMemory is what a process holds that cannot be dropped like a file's cache. A page that
// forked workers share counts once, unless the process has made that unreadable.
func heldMemory(pid int) int64 {
	dir := "/proc/" + strconv.Itoa(pid)
	if share := kibibytes(dir+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:"); share > 0 {
		return share
	}
	return kibibytes(dir+"/status", "RssAnon:", "RssShmem:")
}

// sharesMemory is true between vfork and exec, when a child seems as large as its parent.
func sharesMemory(pid, parent int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(parent), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}

// kibibytes adds up some of a file's lines, and returns bytes.
func kibibytes(file string, keys ...string) (bytes int64) {
	text := readSetting(file)
	for _, key := range keys {
		bytes += numberAfter(text, key) << 10
	}
	return bytes
}

type member struct {
	lineage
	pid    int
	memory int64
}

// members lists init's descendants, in either tier.
func (f family) members() []member {
	children := map[int][]member{}
	for _, pid := range processes() {
		if l, ok := lineageOf(pid); ok {
			children[l.parent] = append(children[l.parent], member{lineage: l, pid: pid})
		}
	}
	found := children[int(f)]
	delete(children, int(f))
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid) // a number that was used again meanwhile could make a loop
	}
	return found
}

// kill makes sure of the process first, since its number may be an outsider's by now.
func (f family) kill(pid int) bool {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	return f.has(pid) && unix.PidfdSendSignal(process, unix.SIGKILL, nil, 0) == nil
}
