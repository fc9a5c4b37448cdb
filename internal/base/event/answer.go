package event

// Answer is what came of putting an Ask to a person.
type Answer string

// The answers.
const (
	Once       Answer = "once"    // this call may run
	ForSession Answer = "session" // and in this session, all that its Remedy would allow
	Always     Answer = "always"  // and the Remedy is carried out
	// These two carry it out in one run or workspace. Only an approval of a run takes them.
	ForRun       Answer = "run"
	ForWorkspace Answer = "workspace"

	Refused    Answer = "deny"
	Unanswered Answer = "unanswered" // the time ran out, or the caller left
)

// Approves reports whether a lets the call run.
func (a Answer) Approves() bool {
	return a == Once || a == ForSession || a == ForRun || a == ForWorkspace || a == Always
}
