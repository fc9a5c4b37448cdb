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

// activeRun is a run's shared lock on a folder's run log. That file has a line "+TIME" for each run
// that began there, and "-TIME" whenever none was found to be active.
type activeRun struct {
	tree string
	lock *flock.Flock
}

func runLogOf(dir, tree string) string { return filepath.Join(dir, "runs-"+digest(tree)[:32]) }

func enter(dir, tree string) (*activeRun, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p := &activeRun{tree, flock.New(runLogOf(dir, tree))}
	if err := errors.Join(p.logIfIdle(), p.lock.RLock()); err != nil { // the last run may have crashed
		return nil, errors.Join(err, p.lock.Unlock())
	}
	return p, p.note('+')
}

func (p *activeRun) leave() error { return errors.Join(p.lock.Unlock(), p.logIfIdle()) }

func (p *activeRun) logIfIdle() error {
	if idle, err := p.lock.TryLock(); !idle {
		return err
	}
	return errors.Join(p.note('-'), p.lock.Unlock())
}

func (p *activeRun) note(sign byte) error {
	return appendFile(p.lock.Path(), fmt.Appendf(nil, "%c%d\n", sign, time.Now().UnixNano()), false)
}

// madeInRun reports whether a run could have made the repository in commonDir. It uses birth and
// change times, which a command cannot set. They lag by up to a clock tick, which passes while the
// sandbox starts.
func madeInRun(dir, commonDir string) bool {
	folder, config := statOf(commonDir), statOf(filepath.Join(commonDir, "config"))
	for tree := commonDir; tree != filepath.Dir(tree); {
		tree = filepath.Dir(tree)
		data, err := safefile.Read(runLogOf(dir, tree), maxStateFile)
		runLog := string(data)
		if ignoreAbsent(err) != nil || folder.born == 0 && strings.Count(runLog, "+") > 1 ||
			slices.ContainsFunc([]int64{folder.born, config.changed}, func(t int64) bool { return activeAt(runLog, t) }) {
			return true
		}
	}
	return false
}

func activeAt(runLog string, t int64) (active bool) {
	for line := range strings.Lines(runLog) {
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
