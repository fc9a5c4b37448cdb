package console

import (
	"strings"

	"github.com/cordon/cordon/internal/guard/record"
)

// These bound the lines of a diff: of a file and of all files in a run's page, and of a file that is asked for alone.
const (
	fileLines  = 300
	pageLines  = 3000
	wholeLines = 20_000
)

type fileDiff struct {
	record.FileDiff
	Added   int `json:"added"`
	Removed int `json:"removed"`
	// Omitted counts the lines that did not fit.
	Omitted int `json:"omitted,omitempty"`
}

type runDiff struct {
	Files []fileDiff `json:"files"`
	More  int        `json:"more"`
}

// diff gives what a run changed, or with "path" more of one file.
func (c *console) diff(r *request, run record.Run) (runDiff, error) {
	var paths []string
	each, room := fileLines, pageLines
	if path := r.text("path"); path != "" {
		paths, each, room = []string{path}, wholeLines, wholeLines
	}
	all, err := c.runsIn(r).Diff(run, paths...)
	d := runDiff{Files: []fileDiff{}, More: max(0, len(all)-record.MaxListed)}
	for _, file := range all[:len(all)-d.More] {
		f := fileDiff{FileDiff: file}
		for _, line := range f.Lines {
			if strings.HasPrefix(line, "+") {
				f.Added++
			} else if strings.HasPrefix(line, "-") {
				f.Removed++
			}
		}
		shown := min(len(f.Lines), each, room)
		f.Lines, f.Omitted, room = f.Lines[:shown], len(f.Lines)-shown, room-shown
		d.Files = append(d.Files, f)
	}
	return d, err
}

// planUndo gives what undoing a run would do, or with "path" undoing that alone.
func (c *console) planUndo(r *request, run record.Run) (record.Undoing, error) {
	return c.runsIn(r).PlanUndo(run, r.URL.Query()["path"]...)
}

type agreedUndo struct {
	Plan string `json:"plan"`
}

func (c *console) undo(r *request, run record.Run) (record.Undoing, error) {
	agreed, err := decode[agreedUndo](r)
	if err != nil {
		return record.Undoing{}, err
	}
	return c.runsIn(r).UndoAsPlanned(run, agreed.Plan, r.URL.Query()["path"]...)
}

type proposalList struct {
	Waiting []record.Waiting `json:"waiting"`
	More    int              `json:"more"`
}

func (c *console) proposals(r *request, run record.Run) (list proposalList, err error) {
	list.Waiting, list.More, err = c.runsIn(r).Waiting(run)
	return list, err
}

type settlement struct {
	Proposal string `json:"proposal"`
	Accept   bool   `json:"accept"`
}

func (c *console) settleProposal(r *request, run record.Run) (settlement, error) {
	s, err := decode[settlement](r)
	if err == nil {
		err = c.runsIn(r).Settle(run, s.Proposal, s.Accept)
	}
	return s, err
}
