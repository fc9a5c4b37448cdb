// Package cordon is a firewall for the tool calls of AI agents that work on text
// nobody has vetted. It assumes that the model obeys whatever it reads.
//
// Make one [Firewall], open a [Session] for each run of an agent, and pass every
// [Event] of the run to [Session.Inspect]: the user's prompts, each tool call
// before it runs, and each result before the model reads it. Run a call only if
// its [Decision] is [Allow].
//
// A call is judged by what it would do (its effects), by what data would leave
// with it, and by who asked for it: the user, or a passage in some result. A
// [Policy] turns those facts into a verdict. A result never interrupts by
// itself; the call that acts on it does.
//
// The firewall reads calls and runs nothing, so it cannot see what a program
// does beyond what its command line shows. It is a good filter, not a boundary.
package cordon
