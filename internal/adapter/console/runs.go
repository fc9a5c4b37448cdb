package console

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cordon/cordon/internal/guard/record"
	"github.com/cordon/cordon/internal/guard/store"
)

// runLine is a run in a few words.
type runLine struct {
	ID        string       `json:"id"`
	State     record.State `json:"state"`
	Status    string       `json:"status"`
	Failed    bool         `json:"failed"`
	Workspace string       `json:"workspace"`
	Command   string       `json:"command"`
	Started   time.Time    `json:"started"`
	Tally     string       `json:"tally"`
	Refused   int          `json:"refused"`
}

func (c *console) runLineOf(run record.Run) runLine {
	l := runLine{
		ID: run.ID, State: run.State, Status: run.Status(), Failed: run.Exit != nil && run.Exit.Code != 0,
		Workspace: run.Workspace, Command: oneLine(run.Command), Started: run.Started, Tally: run.Tally(), Refused: run.Refused(),
	}
	if !c.OwnFiles && run.State == record.Killed { // only its own machine can tell
		l.Status = "no end recorded"
	}
	return l
}

func (c *console) runsIn(r *request) record.Runs { return record.Runs{Store: r.db, Dirs: c.Dirs} }

type runList struct {
	Runs []runLine `json:"runs"`
	More bool      `json:"more"`
}

func (c *console) runs(r *request) (list runList, _ error) {
	limit, err := r.limit()
	if err != nil {
		return list, err
	}
	found, err := c.runsIn(r).List(r.Context(), store.RunQuery{Limit: limit + 1})
	list = runList{Runs: []runLine{}, More: len(found) > limit}
	for _, run := range found[:min(len(found), limit)] {
		list.Runs = append(list.Runs, c.runLineOf(run))
	}
	return list, err
}

// findRun returns the run that the parameter "id" names.
func (c *console) findRun(r *request) (record.Run, error) {
	run, err := c.runsIn(r).Get(r.Context(), r.text("id"))
	if errors.Is(err, record.ErrNotFound) {
		err = refusal{http.StatusNotFound, fmt.Sprintf("the log has no run %.100q: it may have been pruned", r.text("id"))}
	}
	return run, err
}

// onOwnRun is the one way to an endpoint that reads or changes this machine's files. A record
// in a shared store may name any path, and was not written by this machine's user.
func onOwnRun[Reply any](c *console, serve func(*request, record.Run) (Reply, error)) http.HandlerFunc {
	return endpoint(c, func(r *request) (reply Reply, _ error) {
		if !c.OwnFiles {
			return reply, refusal{http.StatusForbidden, `this console only shows a run's record: to act on it, use "cordon console" on the machine where it ran`}
		}
		run, err := c.findRun(r)
		if err != nil {
			return reply, err
		}
		if r.Method != http.MethodGet { // a repeated request must see what the first has done
			c.acting.Lock()
			defer c.acting.Unlock()
		}
		return serve(r, run)
	})
}

type report struct {
	runLine
	// OwnFiles says whether the diff and the buttons are to be had.
	OwnFiles bool          `json:"own_files"`
	Injected bool          `json:"injected"`
	Parts    []record.Part `json:"parts"`
	Sessions []string      `json:"sessions"`
	Refusals []liftable    `json:"refusals"`
	// Files and Proposals are as recorded, for when there are no files to read.
	Files     []record.File  `json:"files"`
	Proposals []record.Item  `json:"proposals"`
	More      map[string]int `json:"more"`
	ReadOnly  bool           `json:"read_only"`
}

func (c *console) run(r *request) (report, error) {
	run, err := c.findRun(r)
	if err != nil {
		return report{}, err
	}
	if c.OwnFiles && run.State == record.Killed {
		if err := c.runsIn(r).CatchUp(&run); err != nil && !run.ReadOnly {
			run.Notes = append(run.Notes, "its changes are not known: "+err.Error())
		}
	}
	p := report{
		runLine: c.runLineOf(run), OwnFiles: c.OwnFiles, Injected: run.Injected, Parts: run.Outline(), Sessions: run.Sessions,
		Files: run.Files, Proposals: run.Proposals, More: run.More, ReadOnly: run.ReadOnly,
	}
	p.Refusals = c.liftables(r, run)
	return p, nil
}
