package run_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// crowd starts at most 300 children. If it gets them all, it waits for its input to end.
const crowd = `import os, resource, sys
resource.setrlimit(resource.RLIMIT_NPROC, (resource.getrlimit(resource.RLIMIT_NPROC)[1],) * 2)
try:
    for _ in range(300):
        os.posix_spawn("/bin/sleep", ["sleep", "600"], {})
except BlockingIOError:
    sys.exit(print("some"))
print("all", flush=True)
sys.stdin.read()
`

// outlastASample returns once Cordon has killed a process for its 80 MiB, and so has looked at the run.
const outlastASample = `python3 -c 'import time; held = b"x" * (80 << 20); time.sleep(600)'`

// loners are users that no other test has, by tier.
var loners = map[string]int{"full": 61001, "fallback": 61002}

func TestProcessesAreLimited(t *testing.T) {
	// In the fallback tier the kernel counts all of a user's processes, so no other test may run as this one's.
	asEach(t, loners, func(m *machine) {
		m.needs("python3")
		m.write("crowd.py", crowd)
		if o := m.must(m.inside("python3 crowd.py")); o.stdout != "all\n" || strings.Contains(o.stderr, "limit") {
			m.Errorf("by default: %+v", o)
		}
		m.configure("sandbox: {max_processes: 100}")
		o := m.inside("mkfifo $TMPDIR/input; python3 crowd.py <>$TMPDIR/input")
		stopped, ended := o.stdout == "some\n", strings.Contains(o.stderr, "ended for passing its limit of 100 processes")
		// The kernel exempts root. For a user whose other processes come and go, either may happen.
		if m.uid == 0 && !ended || m.uid == loners[m.tier] && !stopped || !stopped && !ended {
			m.Errorf("%+v", o)
		}
		m.configure("sandbox: {max_processes: unlimited}")
		m.mentions(m.must(m.inside("grep processes /proc/self/limits")).stdout, m.outside("grep processes /proc/self/limits").stdout)
	})
}

func TestMemoryIsLimited(t *testing.T) {
	if _, memory := sandbox.Enforcers(); memory == sandbox.Kernel {
		t.Skip("here a cgroup holds the limit, and would swap rather than kill")
	}
	everywhere(t, func(m *machine) {
		m.needs("python3")
		o := m.must(m.inside(`python3 -c 'held = b"x" * (80 << 20)'; cat /proc/self/oom_score_adj`))
		if strings.Contains(o.stderr, "limit") || o.stdout == "0\n" {
			m.Errorf("by default: %+v", o)
		}
		m.configure("sandbox: {max_memory: 64MiB, max_processes: 3}")
		o = m.must(m.inside("sleep 600 & small=$!; " + outlastASample + " || echo $?; kill $small"))
		m.mentions(o.stdout, "137")
		m.mentions(o.stderr, "1 of the command's processes had to be killed", "64 MiB", "reached its limit of 3 processes")
		m.mentions(m.must(m.inside("true", "--dry-run")).stdout, "processes and threads: 3,", "memory: 64 MiB, NOT held by the kernel")
	})
}
