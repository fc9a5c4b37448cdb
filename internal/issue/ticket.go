// Package issue takes a public issue to a draft pull request, in steps that run
// as separate jobs, so that none holds both a model and a token that can write:
//
//   - [Gate] decides, without a model, whose text may start an agent, and copies
//     that text into a [Ticket].
//   - [Publisher.Reply] answers the author, and says whether to go on.
//   - [Runner] runs the agent in the sandbox, and saves a [Result].
//   - [Publisher.Publish] checks that result as data, and pushes or posts it.
//
// The steps share files in a [Folder].
package issue

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/run"
)

// Task is what an agent is asked to do. Each has a profile and a prompt role of the same name.
type Task string

// The tasks.
const (
	Triage    Task = "triage"
	Implement Task = "implement"
	Revise    Task = "revise"
	Review    Task = "review"
)

// Stop is the task of a ticket that ends the others on its thread. No agent does it.
const Stop Task = "stop"

func (t Task) changesCode() bool { return t == Implement || t == Revise }

// Decision is the gate's answer.
type Decision string

// The decisions. Only Run starts work.
const (
	Run       Decision = "run"
	Withheld  Decision = "withheld"
	Undecided Decision = "undecided"
)

// Snapshot is all the text of a thread that an agent gets to see.
type Snapshot struct {
	Repository string           `json:"repository"`
	Number     int              `json:"number"`
	Title      string           `json:"title"`
	Author     string           `json:"author"`
	Body       string           `json:"body"`
	Comments   []github.Comment `json:"comments,omitempty"`
	// Head and Diff are a pull request's.
	Head string `json:"head,omitempty"`
	Diff string `json:"diff,omitempty"`
	// Allowed are the refused paths that the approving command gave leave to change.
	Allowed []string `json:"allowed,omitempty"`
}

// Hash identifies the text. An approval is valid for one hash.
func (s Snapshot) Hash() string {
	data, _ := json.Marshal(s) // cannot fail
	return digest(data)
}

// textHash covers the title and the body alone.
func (s Snapshot) textHash() string { return Snapshot{Title: s.Title, Body: s.Body}.Hash() }

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func short(hash string) string { return hash[:min(len(hash), 12)] }

// Ticket is the content of ticket.json: the gate's decision and the approved text. It is the only
// input that later steps trust.
type Ticket struct {
	Decision Decision `json:"decision"`
	// Reason contains no untrusted text other than logins.
	Reason string `json:"reason"`
	// Task is the work to start. If Triage is set, triage runs first, even for a withheld issue, and
	// must answer "do".
	Task   Task `json:"task,omitempty"`
	Triage bool `json:"triage,omitempty"`
	// Answer is set if the thread gets a reply, and Edited if an edit cancelled an approval.
	Answer bool `json:"answer,omitempty"`
	Edited bool `json:"edited,omitempty"`
	// Hidden is the hash of the hidden text in outsiders' comments, which the reply points out.
	Hidden string `json:"hidden,omitempty"`
	// Unchecked counts the commenters who were left out without a permission lookup.
	Unchecked int `json:"unchecked,omitempty"`
	// Approver is the maintainer who approved the work, if any.
	Approver string `json:"approver,omitempty"`
	// Trigger is the id of the comment or the review that asked for the work.
	Trigger int64 `json:"trigger,omitempty"`
	// Asked is when the event happened, by GitHub's clock.
	Asked time.Time `json:"asked,omitzero"`
	// Round counts a pull request's revisions from 1.
	Round int `json:"round,omitempty"`

	Snapshot Snapshot `json:"snapshot"`
	Hash     string   `json:"hash"`
	// Boilerplate is what the body has from the default branch's templates.
	Boilerplate Boilerplate `json:"boilerplate,omitzero"`

	// Branch is the default branch, or the one to revise; Commit is where work starts, if known.
	Branch string    `json:"branch,omitempty"`
	Commit string    `json:"commit,omitempty"`
	Time   time.Time `json:"time"`
	// Policy is the default branch's .cordon.yaml. Later steps read no other copy.
	Policy []byte `json:"policy,omitempty"`
}

// Result is the outcome of a run, apart from its patch. The agent controls Message and Build.
type Result struct {
	Hash   string `json:"hash"`
	Commit string `json:"commit,omitempty"`
	// Failure says why the run did not finish.
	Failure string     `json:"failure,omitempty"`
	Message string     `json:"message"`
	Build   *Build     `json:"build,omitempty"`
	Report  run.Report `json:"report"`
	// Spent, like Report, is counted outside the sandbox.
	Spent gateway.Spent `json:"spent,omitzero"`
}

// Build is how the build command ended.
type Build struct {
	Status int    `json:"status"`
	Tail   string `json:"tail"`
}

// Folder holds ticket.json, a TASK.json for each run, and change.patch.
type Folder string

const (
	maxFile   = 64 << 20
	patchName = "change.patch"
)

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func save[T any](f Folder, name string, value T) (data []byte, err error) {
	if data, err = json.MarshalIndent(value, "", "  "); err == nil {
		err = errors.Join(os.MkdirAll(string(f), 0o700), safefile.Replace(f.path(name+".json"), data))
	}
	return data, err
}

func load[T any](f Folder, name string) (value T, data []byte, err error) {
	if data, err = safefile.ReadNoLink(f.path(name+".json"), maxFile); err == nil {
		if err = json.Unmarshal(data, &value); err != nil {
			err = fmt.Errorf("%s: %w", f.path(name+".json"), err)
		}
	}
	return value, data, err
}

// SaveTicket writes the ticket, and returns the digest of its file.
func (f Folder) SaveTicket(t Ticket) (string, error) {
	data, err := save(f, "ticket", t)
	return digest(data), err
}

// Ticket reads the ticket. If want is not empty, its file must have that digest.
func (f Folder) Ticket(want string) (Ticket, error) {
	t, data, err := load[Ticket](f, "ticket")
	switch {
	case err != nil:
		return t, fmt.Errorf(`reading the ticket that "cordon issue gate --dir" writes: %w`, err)
	case want != "" && digest(data) != want, t.Hash != t.Snapshot.Hash():
		return t, errors.New("the ticket is not the one that the gate wrote")
	}
	return t, nil
}

// result returns a finished run's result.
func (f Folder) result(t Ticket, task Task) (Result, error) {
	r, _, err := load[Result](f, string(task))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return r, fmt.Errorf("the %s job left no result", task)
	case err != nil:
		return Result{}, err
	case r.Hash != t.Hash:
		return Result{}, fmt.Errorf("the %s result is for another text than the approved one", task)
	case r.Failure != "":
		return r, errors.New(r.Failure)
	}
	return r, nil
}

// permits returns an error unless the ticket allows the task.
func (f Folder) permits(t Ticket, task Task) error {
	switch {
	case task == Triage && t.Triage && t.Decision != Undecided:
		return nil
	case t.Decision != Run:
		return fmt.Errorf("the gate said %s: %s", t.Decision, t.Reason)
	case t.Task != task:
		return fmt.Errorf("the ticket is for the task %s, not %s", t.Task, task)
	case !t.Triage:
		return nil
	}
	a, err := f.answer(t, Triage)
	if err == nil && a.verdict != verdictDo {
		err = fmt.Errorf("triage said %s", a.verdict)
	}
	return err
}
