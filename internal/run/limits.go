package run

import (
	"cmp"
	"fmt"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/firewall/policy"
)

func limitsOf(set policy.Limits) sandbox.Limits {
	usual := sandbox.DefaultLimits()
	return sandbox.Limits{ // policy.Unlimited becomes 0
		Processes: max(0, cmp.Or(set.MaxProcesses, usual.Processes)), Memory: max(0, cmp.Or(set.MaxMemory, usual.Memory)),
	}
}

// DescribeDefaultLimits says what holds a runaway command on this machine, and what does not.
func DescribeDefaultLimits() []string { return describeLimits(sandbox.DefaultLimits()) }

func describeLimits(l sandbox.Limits) []string {
	byProcesses, byMemory := sandbox.Enforcers()
	processes := fmt.Sprintf("processes and threads: %d, held by the kernel", l.Processes)
	if l.Processes == 0 {
		processes = "processes and threads: no limit (max_processes)"
	} else if byProcesses == sandbox.Sampling {
		processes = fmt.Sprintf("processes and threads: %d, NOT held by the kernel, which exempts root; Cordon samples them, and ends a run that has more", l.Processes)
	}
	memory := fmt.Sprintf("memory: %d MiB, held by the kernel in a cgroup", l.Memory>>20)
	if l.Memory == 0 {
		memory = "memory: no limit (max_memory)"
	} else if byMemory == sandbox.Sampling {
		memory = fmt.Sprintf("memory: %d MiB, NOT held by the kernel, since Cordon can make no cgroup here; it samples the use, and kills the largest process", l.Memory>>20)
	}
	return []string{processes, memory}
}

// noteOverruns explains what the command saw only as a failed fork or a kill.
func (p *plan) noteOverruns(l sandbox.Limits, o sandbox.Overruns) {
	if o.Ended {
		p.remark("the command was ended for passing its limit of %d processes and threads; to raise it, set sandbox.max_processes", l.Processes)
	} else if o.Processes {
		p.remark("the command reached its limit of %d processes and threads; to raise it, set sandbox.max_processes", l.Processes)
	}
	if o.Killed > 0 {
		p.remark("memory ran out, and %d of the command's processes had to be killed; to raise its limit of %d MiB, set sandbox.max_memory", o.Killed, l.Memory>>20)
	}
}
