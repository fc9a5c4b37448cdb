package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
)

// Review is a proposal beside the file that it would replace.
type Review struct {
	proposal.Proposal
	Current history.Version
	// Blocked says why it cannot be written, and Stale that its file has changed since it was made.
	Blocked error
	Stale   bool
}

// NewReview reads p's file.
func NewReview(p proposal.Proposal) Review {
	v := Review{Proposal: p}
	v.Current, v.Blocked = p.Current()
	v.Stale = v.Blocked == nil && proposal.Digest(v.Current) != p.Base
	return v
}

// Notes say what a diff does not show.
func (v Review) Notes() (notes []string) {
	if v.Blocked != nil {
		notes = append(notes, "It cannot be written as things stand: "+v.Blocked.Error())
	} else if v.Stale {
		notes = append(notes, "The file has changed since.")
	}
	if v.Kind != v.Current.Kind && v.Kind == history.Symlink {
		notes = append(notes, "It becomes a symbolic link.")
	} else if v.Kind != v.Current.Kind && v.Kind == history.Executable {
		notes = append(notes, "It becomes executable.")
	}
	if !utf8.Valid(v.Current.Content) || !utf8.Valid(v.Content) {
		notes = append(notes, "It is not all UTF-8 text.")
	}
	return notes
}

// id changes with either side of the diff.
func (v Review) id() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %t %s %s", v.Path, v.CheckedOut, proposal.Digest(v.Version), proposal.Digest(v.Current))))
}

// Waiting is a Review as a page shows it, redacted.
type Waiting struct {
	// ID names exactly what is shown, for [Runs.Settle].
	ID string `json:"id"`
	Item
	Notes []string `json:"notes,omitempty"`
	Lines []string `json:"lines,omitempty"`
	Stale bool     `json:"stale,omitempty"`
	// Acceptable is set if it can be written, and Lines show it.
	Acceptable bool `json:"acceptable"`
}

const (
	maxWaiting      = 100
	maxWaitingBytes = 128 << 10
)

func (v Review) isAcceptable() bool {
	return v.Blocked == nil && len(v.Content) <= maxWaitingBytes && len(v.Current.Content) <= maxWaitingBytes
}

// Waiting returns the first of the proposals that wait in r's workspace now, and counts the rest.
func (rs Runs) Waiting(r Run) (shown []Waiting, more int, _ error) {
	workspace := r.Folder()
	all, err := Proposals(rs.Dirs, workspace).List()
	if err != nil || len(all) == 0 {
		return nil, 0, err
	}
	redactor, err := rs.redactor(workspace)
	if err != nil {
		return nil, 0, err
	}
	for _, p := range all[:min(len(all), maxWaiting)] {
		v := NewReview(p)
		w := Waiting{ID: v.id(), Stale: v.Stale, Acceptable: v.isAcceptable()}
		w.Path, w.Why = redactor.Text(strings.TrimPrefix(p.Path, workspace+"/")), redactor.Text(p.Describe())
		for _, note := range v.Notes() {
			w.Notes = append(w.Notes, redactor.Text(note))
		}
		if w.Acceptable {
			proposed := redactor.Text(string(p.Content))
			if w.Lines = Hunks([]byte(redactor.Text(string(v.Current.Content))), []byte(proposed)); proposed != string(p.Content) {
				w.Notes = append(w.Notes, `Parts of it are redacted here, and could hold anything: "cordon proposals" shows it whole.`)
			}
		} else if v.Blocked == nil {
			w.Notes = append(w.Notes, `It is too large to show here: read it with "cordon proposals".`)
		}
		shown = append(shown, w)
	}
	return shown, len(all) - len(shown), nil
}

// ErrOutdated is the error for a decision on something that is no longer as it was shown.
var ErrOutdated = errors.New("nothing was done, since this is no longer as it was shown")

// Settle accepts or drops the proposal that a Waiting's ID names. Accepting overwrites a
// later edit, since the ID shows that the user has seen that too.
func (rs Runs) Settle(r Run, id string, accept bool) error {
	workspace := r.Folder()
	proposals := Proposals(rs.Dirs, workspace)
	release, err := proposals.Reserve()
	if err != nil {
		return err
	}
	defer release()
	all, err := proposals.List()
	if err != nil {
		return err
	}
	var v Review
	switch found := slices.ContainsFunc(all, func(p proposal.Proposal) bool { v = NewReview(p); return v.id() == id }); {
	case !found, accept && !v.isAcceptable():
		return ErrOutdated
	case accept:
		return proposals.Accept(v.Proposal, workspace, rs.Dirs.State, v.Stale)
	}
	return proposals.Drop(v.Proposal)
}
