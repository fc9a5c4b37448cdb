package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
)

// presence is a run's hold on a tree's timetable: a file with a line "+TIME" for
// each run that began there, and "-TIME" whenever none was found to be active.
type presence struct {
	tree string
	lock *flock.Flock
}

func timetableOf(dir, tree string) string { return filepath.Join(dir, "runs-"+digest(tree)[:32]) }

func enter(dir, tree string) (*presence, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := &presence{tree, flock.New(timetableOf(dir, tree))}
	if err := errors.Join(p.noteIdle(), p.lock.RLock()); err != nil { // the last run may have crashed
		return nil, errors.Join(err, p.lock.Unlock())
	}
	return p, p.note('+')
}

func (p *presence) leave() error { return errors.Join(p.lock.Unlock(), p.noteIdle()) }

func (p *presence) noteIdle() error {
	if idle, err := p.lock.TryLock(); !idle {
		return err
	}
	return errors.Join(p.note('-'), p.lock.Unlock())
}

func (p *presence) note(sign byte) error {
	return appendFile(p.lock.Path(), fmt.Appendf(nil, "%c%d\n", sign, time.Now().UnixNano()), false)
}

// madeInRun reports whether a run could have made the repository in commonDir.
// The kernel sets the times that it goes by, and a command cannot. They lag by up
// to a clock tick, which passes while the sandbox starts.
func madeInRun(dir, commonDir string) bool {
	folder, config := statOf(commonDir), statOf(filepath.Join(commonDir, "config"))
	for tree := commonDir; tree != filepath.Dir(tree); {
		tree = filepath.Dir(tree)
		data, err := safefile.Read(timetableOf(dir, tree), maxStateFile)
		timetable := string(data)
		if ignoreAbsent(err) != nil || folder.born == 0 && strings.Count(timetable, "+") > 1 ||
			slices.ContainsFunc([]int64{folder.born, config.changed}, func(t int64) bool { return activeAt(timetable, t) }) {
			return true
		}
	}
	return false
}

func activeAt(timetable string, t int64) (active bool) {
	for line := range strings.Lines(timetable) {
		if at, err := strconv.ParseInt(strings.TrimSpace(line[1:]), 10, 64); err == nil && at <= t {
			active = line[0] == '+'
		}
	}
	return active
}

// fileStat holds times in Unix nanoseconds, or 0 where the file system has none.
type fileStat struct {
	inode         uint64
	born, changed int64
}

// identity is the same after a rename, and empty for a file that is not there.
func (s fileStat) identity() string {
	if s.inode == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", s.inode, s.born)
}
