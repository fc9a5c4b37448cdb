package run

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/undo"
)

// snapshot is the saving of the workspace for undo. It is zero for a run that needs none.
type snapshot struct {
	copies       undo.Run
	saving       *undo.Saving
	stopProgress func()
	guard        *undo.Guard
	// isNeeded is set once the command has started.
	isNeeded bool
}

// startSnapshot saves the workspace while the rest is planned.
func (p *plan) startSnapshot() error {
	if !p.dryRun && !p.Profile.ReadOnly {
		copies := undo.Run{StateDir: p.Dirs.State, Workspace: p.Workspace, ID: p.Dirs.Run}
		saving := copies.Begin(p.label())
		meter := &meter{out: p.Messages}
		if screen := printable.Screen(p.Messages); screen != nil && p.getenv("TERM") != "dumb" {
			meter.out, meter.inPlace = screen, true
		}
		p.snapshot = snapshot{copies: copies, saving: saving, stopProgress: meter.follow(saving.Progress)}
	}
	return nil
}

// finishSnapshot waits until the run can be undone.
func (p *plan) finishSnapshot() error {
	if p.snapshot.saving == nil {
		return nil
	}
	_, guard, err := p.snapshot.saving.Finish()
	p.snapshot.stopProgress()
	if err != nil {
		return fmt.Errorf("nothing was run, since it could not have been undone: %w", err)
	}
	p.snapshot.guard = guard
	if folders := guard.ReadOnly(); len(folders) > 0 {
		more := ""
		if len(folders) > 1 {
			more = fmt.Sprintf(" and %d more", len(folders)-1)
		}
		p.say("undo has no copy of %s (%s)%s, so what is there now is read-only", folders[0].Path, folders[0].Why, more)
	}
	return nil
}

// keep copies a file that undo does not have yet. The file broker calls it before each change.
func (s *snapshot) keep(path string, below bool) error { return s.guard.Keep(path, below) }

// end saves what the run has left, and returns what it changed.
func (s *snapshot) end() (undo.Difference, error) {
	if !s.isNeeded || s.saving == nil {
		return undo.Difference{}, nil
	}
	return s.copies.End()
}

// close leaves no point for a run that never started, since "cordon undo" would go to it.
func (s *snapshot) close() error {
	if s.saving == nil || s.isNeeded {
		return nil
	}
	s.stopProgress()
	s.saving.Cancel()
	return s.saving.Withdraw()
}

// meter shows the progress of a snapshot that takes a while.
type meter struct {
	out     io.Writer
	inPlace bool // on a terminal, one line is rewritten
}

func (m *meter) follow(progress func() undo.Progress) (stop func()) {
	const quiet, redraw, erase = time.Second, 100 * time.Millisecond, "\r\x1b[K"
	stopped := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for wait, shown := quiet, false; ; shown = true {
			select {
			case <-stopped:
				if shown && m.inPlace {
					fmt.Fprint(m.out, erase)
				}
				return
			case <-time.After(wait):
			}
			line := "cordon: saving the workspace for undo: " + describeProgress(progress())
			if m.inPlace {
				fmt.Fprint(m.out, erase+line)
				wait = redraw
			} else {
				fmt.Fprintln(m.out, line)
				wait = min(wait*3, time.Minute)
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		showing.Wait()
	})
}

func describeProgress(p undo.Progress) string {
	if p.Found == 0 {
		return "starting"
	} else if p.ToCopy == 0 {
		return fmt.Sprintf("%d files found", p.Found)
	}
	return fmt.Sprintf("%d of %d files copied", p.Copied, p.ToCopy)
}
