package run_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/sandbox"
)

// crowd starts at most 300 children, and says how many it got. They stay until its input ends.
// The limit is far from both none and all, since in the fallback tier other tests' processes move the count.
const crowd = `import os, resource, sys
resource.setrlimit(resource.RLIMIT_NPROC, (resource.getrlimit(resource.RLIMIT_NPROC)[1],) * 2)
started = 0
try:
    while started < 300:
        os.posix_spawn("/bin/sleep", ["sleep", "600"], {})
        started += 1
except BlockingIOError:
    pass
print("all" if started == 300 else "some", flush=True)
sys.stdin.read()
`

// outlastASample returns once Cordon has killed a process for its 80 MiB, and so has looked at the run.
const outlastASample = `python3 -c 'import time; held = b"x" * (80 << 20); time.sleep(600)'`

func TestProcessesAreLimited(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("python3")
		m.write("crowd.py", crowd)
		if o := m.must(m.inside("python3 crowd.py")); o.stdout != "all\n" || strings.Contains(o.stderr, "limit") {
			m.Errorf("by default: %+v", o)
		}
		m.configure("sandbox: {max_processes: 100}")
		if m.uid == 0 {
			m.mentions(m.inside("sleep 600 | python3 crowd.py").stderr, "ended for passing its limit of 100 processes")
		} else if o := m.must(m.inside("python3 crowd.py")); o.stdout != "some\n" {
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
