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
	// spareTasks are for init alone, since Go crashes if it cannot start a thread.
	spareTasks = 64
)

// DefaultLimits leaves room for the largest build that this machine could finish,
// and enough outside for the user to stop a runaway one.
func DefaultLimits() Limits {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	return settings(readSetting).defaultLimits(runtime.NumCPU(), int64(info.Totalram)*int64(info.Unit))
}

func (h settings) defaultLimits(processors int, memory int64) Limits {
	processes := max(8192, 256*processors)
	for _, name := range []string{"pid_max", "threads-max"} {
		if all, err := strconv.Atoi(h("/proc/sys/kernel/" + name)); err == nil {
			processes = min(processes, all/2)
		}
	}
	return Limits{Processes: processes, Memory: memory / 10 * 9}
}

// Enforcers says what would hold a command to its limits here.
func Enforcers() (processes, memory Enforcer) {
	if os.Getuid() != 0 {
		processes = Kernel
	}
	if delegatedParent(cgroupRoot, readSetting(ownCgroup), os.Geteuid()) != "" {
		memory = Kernel
	}
	return processes, memory
}

// maxTasks returns the RLIMIT_NPROC for l. The kernel counts a user's tasks in each user
// namespace, so in the fallback tier those that they have outside come on top.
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
		limit = unix.Rlimit{Cur: min(limit.Cur, uint64(tasks)), Max: min(limit.Max, uint64(tasks+spareTasks))}
		err = unix.Setrlimit(unix.RLIMIT_NPROC, &limit)
	}
	if err != nil {
		return nil, fmt.Errorf("limit the number of processes: %w", err)
	}
	return func() { _ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}) }, nil
}

// volunteerForOOM has the kernel kill the sandbox's processes before the user's others when
// memory runs out. Init must call it while it is dumpable, and so owns its files in /proc.
func volunteerForOOM() {
	const file, score = "/proc/self/oom_score_adj", 500
	if now, err := strconv.Atoi(readSetting(file)); err == nil && now < score {
		_ = os.WriteFile(file, []byte(strconv.Itoa(score)), 0) // the limits do not rest on it
	}
}

// numberAfter reads the number that follows key at the start of a line. It is 0 if there is none.
func numberAfter(text, key string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key)
	var n int64
	_, _ = fmt.Sscan(rest, &n)
	return n
}
