package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// initTasks allows for init's threads, which the kernel counts with the command's.
	initTasks = 16
	// reservedTasks are for init alone, since Go crashes if it cannot start a thread.
	reservedTasks = 64
)

// DefaultLimits leaves room for the largest build that this machine could finish,
// and enough outside for the user to stop a runaway one.
func DefaultLimits() Limits {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	return hostSettings(readKernelFile).defaultLimits(runtime.NumCPU(), int64(info.Totalram)*int64(info.Unit))
}

func (h hostSettings) defaultLimits(processors int, memory int64) Limits {
	processes := max(8192, 256*processors)
	for _, name := range []string{"pid_max", "threads-max"} {
		if all, err := strconv.Atoi(h("/proc/sys/kernel/" + name)); err == nil {
			processes = min(processes, all/2)
		}
	}
	return Limits{Processes: processes, Memory: memory / 10 * 9}
}

// Enforcers says how each limit would be enforced on this host.
func Enforcers() (processes, memory Enforcer) {
	if os.Getuid() != 0 {
		processes = Kernel
	}
	if delegatedParent(cgroupRoot, readKernelFile(ownCgroup), os.Geteuid()) != "" {
		memory = Kernel
	}
	return processes, memory
}

// maxTasks returns the RLIMIT_NPROC for l. The kernel counts a user's tasks per user namespace, so the
// fallback tier must add the user's tasks outside the sandbox.
func (l Limits) maxTasks(tier Tier) int {
	if l.Processes == 0 {
		return 0
	}
	tasks := l.Processes + initTasks
	if tier == Fallback {
		uid := uint32(os.Getuid())
		for _, pid := range processes() {
			var threads unix.Stat_t
			if unix.Stat("/proc/"+strconv.Itoa(pid)+"/task", &threads) == nil && threads.Uid == uid {
				tasks += int(threads.Nlink) - 2
			}
		}
	}
	return tasks
}

// limitTasks sets the limit that init's next child inherits, unless the user's own is lower.
func limitTasks(tasks int) (restore func(), err error) {
	var limit unix.Rlimit
	if err = unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err == nil && tasks > 0 {
		limit = unix.Rlimit{Cur: min(limit.Cur, uint64(tasks)), Max: min(limit.Max, uint64(tasks+reservedTasks))}
		err = unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
	}
	if err != nil {
		return nil, fmt.Errorf("limit the number of processes: %w", err)
	}
	return func() { _ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}) }, nil
}

// raiseOOMScore has the kernel kill the sandbox's processes before the user's others when
// memory runs out. Init must call it while it is dumpable, and so owns its files in /proc.
func raiseOOMScore() {
	const file, score = "/proc/self/oom_score_adj", 500
	if now, err := strconv.Atoi(readKernelFile(file)); err == nil && now < score {
		_ = os.WriteFile(file, []byte(strconv.Itoa(score)), 0) // the limits do not depend on it
	}
}

// numberAfter reads the number that follows key at the start of a line. It is 0 if there is none.
func numberAfter(text, key string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key)
	var n int64
	_, _ = fmt.Sscan(rest, &n)
	return n
}
