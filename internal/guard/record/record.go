// Package record is what Cordon knows of one "cordon run": the [Run] that the
// supervisor stores, and that the exit summary, "cordon report" and the console show.
//
// [Runs] lists and reads them, and gives a run's diff and its undo. For the proposals that
// still wait, call [Proposals], and then Reserve, List and Accept on what it returns.
//
// Every text in a Run is redacted, but may be an attacker's: escape it where it is shown.
package record

import (
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/guard/config"
)

// State says how far a run has come.
type State string

// The states.
const (
	Running State = "running"
	Ended   State = "ended"
	// Killed means that Cordon itself was ended, or the machine, before it could finish the record.
	Killed State = "killed"
)

// Run is the record of one run. Its JSON form is stored, and printed by "cordon report --json".
type Run struct {
	ID        string `json:"id"`
	State     State  `json:"state"`
	Workspace string `json:"workspace,omitempty"`
	// Command is spelled as for a shell.
	Command string    `json:"command,omitempty"`
	Agent   string    `json:"agent,omitempty"`
	Profile string    `json:"profile,omitempty"`
	Tier    string    `json:"tier,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// ReadOnly says that the profile let it change nothing.
	ReadOnly bool `json:"read_only,omitempty"`
	// Until is when it ended, or else when it was last heard of.
	Until time.Time `json:"until"`
	// Exit is set once it has ended.
	Exit *Exit `json:"exit,omitempty"`
	// Enforced is the line with which the run started, and then what could not be enforced.
	Enforced []string `json:"enforced,omitempty"`
	// Sessions are the agent's sessions in the log. The sandbox's own has the run's ID.
	Sessions []string `json:"sessions,omitempty"`

	Refusals []Refusal `json:"refusals,omitempty"`
	// Approved counts the asks that a person let through by answering Cordon. They are no refusals.
	Approved int `json:"approved,omitempty"`
	// Claimed are the asks that the agent was to put to its user, and then reported a result for.
	Claimed []Claim `json:"claimed,omitempty"`
	// Granted is what the sandbox let through at some time, beyond what it started with.
	Granted []grant.Grant `json:"granted,omitempty"`
	// Injected says that the agent read an injection, which may have asked for what was refused.
	Injected bool `json:"injected,omitempty"`

	// Files, Commits and Refs are what differs in the workspace between the start and the end.
	Files   []File   `json:"files,omitempty"`
	Commits []Commit `json:"commits,omitempty"`
	Refs    []Ref    `json:"refs,omitempty"`
	Pushes  []Push   `json:"pushes,omitempty"`
	// ChangesUnknown says that the workspace could not be compared at the end. A note says why.
	ChangesUnknown bool `json:"changes_unknown,omitempty"`
	// RunsOutside are changed files that a program outside the sandbox will obey.
	RunsOutside []Item `json:"runs_outside,omitempty"`
	// Proposals are those that waited when the run ended, from earlier runs too.
	Proposals []Item `json:"proposals,omitempty"`

	Hosts  []string `json:"hosts,omitempty"`
	Tokens []Tokens `json:"tokens,omitempty"`

	// Hidden are the files whose secrets the command could not read.
	Hidden []Item `json:"hidden,omitempty"`
	// Hide holds the patterns of sandbox.hide.
	Hide []string `json:"hide,omitempty"`
	// Variables names those that were left out of its environment.
	Variables []string `json:"variables_removed,omitempty"`
	// Unseen are the folders, such as caches, whose changes are not in Files.
	Unseen []Item `json:"unseen,omitempty"`
	// Notes are what else Cordon had to say at the end.
	Notes []string `json:"notes,omitempty"`
	// More counts, by the JSON name of a list, the entries that did not fit in it.
	More map[string]int `json:"more,omitempty"`
}

// Exit is how a command ended.
type Exit struct {
	// Code is as a shell reports it.
	Code     int    `json:"code"`
	Signal   string `json:"signal,omitempty"`
	TimedOut bool   `json:"timed_out,omitempty"`
}

// The refusers.
const (
	ByFirewall = "firewall"
	BySandbox  = "sandbox"
)

// Refusal is one thing that was refused, however often.
type Refusal struct {
	By     string `json:"by"`
	Rule   string `json:"rule"`
	Target string `json:"target"`
	Reason string `json:"reason,omitempty"`
	Count  int    `json:"count"`
	// Asked says that the rule only asks, and nobody said yes.
	Asked bool `json:"asked,omitempty"`
	// Time is that of the first, and Session its session in the log.
	Time    time.Time `json:"time"`
	Session string    `json:"session,omitempty"`
	// Grants would lift it, and Remedy is the command line that adds them, if there is one.
	Grants []grant.Grant `json:"grants,omitempty"`
	Remedy string        `json:"remedy,omitempty"`
}

// Claim is an ask that was approved if the agent is to be believed. Cordon saw no answer.
type Claim struct {
	Rule   string `json:"rule"`
	Target string `json:"target"`
	Count  int    `json:"count"`
}

// Change is what happened to a file.
type Change string

// The changes.
const (
	Added    Change = "added"
	Modified Change = "modified"
	Deleted  Change = "deleted"
	Renamed  Change = "renamed"
)

// File is a changed file. Its paths start at the workspace.
type File struct {
	Path   string `json:"path"`
	Change Change `json:"change"`
	From   string `json:"from,omitempty"` // the name before, if it was renamed
}

// Commit is one that no branch held before the run.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Author  string `json:"author"`
}

// Ref is a branch, a tag or HEAD that moved. From is empty if it is new, and To if it was deleted.
type Ref struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Push is one ref that a push moved on a server.
type Push struct {
	Repository string `json:"repository"`
	Ref
	// Confirmed says that the server reported it as done.
	Confirmed bool `json:"confirmed"`
}

// Item is a path, and why it is listed.
type Item struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	// Earlier marks a proposal that waited before the run started.
	Earlier bool `json:"earlier,omitempty"`
}

// Tokens is what the provider reported for one model.
type Tokens struct {
	Model   string `json:"model"`
	Replies int    `json:"replies"`
	// Input includes Cached, which is what was read from the provider's cache.
	Input  int `json:"input"`
	Cached int `json:"cached"`
	Output int `json:"output"`
}

// Status says in a few words how the run stands.
func (r Run) Status() string {
	switch e := r.Exit; {
	case r.State == Running:
		return "still running"
	case e == nil:
		return "killed"
	case e.TimedOut:
		return "ended at its time limit"
	case e.Signal != "":
		return fmt.Sprintf("exit %d (%s)", e.Code, e.Signal)
	}
	return fmt.Sprintf("exit %d", r.Exit.Code)
}

// Refused counts all refusals, with their repeats.
func (r Run) Refused() int {
	n := r.More["refusals"]
	for _, refusal := range r.Refusals {
		n += refusal.Count
	}
	return n
}

// Changed counts the changed files.
func (r Run) Changed() int { return len(r.Files) + r.More["files"] }

// Proposals returns where a workspace's proposals are kept.
func Proposals(dirs config.Dirs, workspace string) proposal.Store {
	return proposal.Store(dirs.NoteFile("proposals", workspace))
}
