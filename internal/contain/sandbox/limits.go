package sandbox

// Limits bounds all that runs in a sandbox, together. Zero is no limit.
type Limits struct {
	Processes int   // threads included
	Memory    int64 // in bytes, resident
}

// Enforcer is the mechanism that enforces a limit.
type Enforcer int

const (
	// Sampling means that the supervisor checks several times a second. A command can exceed the limit in between.
	Sampling Enforcer = iota
	// Kernel is RLIMIT_NPROC for processes, and a cgroup for memory.
	Kernel
)

// Overruns says which limits a command ran into.
type Overruns struct {
	// Processes is set if the command was seen at that limit, and Ended if it was ended for passing it.
	Processes, Ended bool
	// Killed counts the processes that were killed for memory.
	Killed int
}
