package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// maxStateFile bounds what is read. A log grows by 60 bytes a commit, so only an attack reaches this
// size, and then the log proves nothing.
const maxStateFile = 256 << 20

// mark says where a tip came from.
type mark string

const (
	user   mark = "user"   // a local tip that moved while no run was active
	remote mark = "remote" // origin's default branch
	agent  mark = "agent"  // any tip that moved during a run
	pushed mark = "pushed" // a tip that a run sent to a server
	unsure mark = "unsure" // origin's default branch, after a run may have changed it uninspected
	staged mark = "staged" // not a tip: the stagedKey of a version that a run left in an index
)

// record is a line of a repository's log. Its rank is its position in the log.
type record struct {
	mark mark
	id   gitobject.ID
	time int64 // only orders the search
}

// appendLog adds records. Those that taint a commit are synced to disk before it returns.
func appendLog(path string, m mark, ids []gitobject.ID) error {
	if len(ids) == 0 {
		return nil
	}
	lines := []byte{'\n'} // ends a line that a crash left unfinished
	for _, id := range ids {
		lines = fmt.Appendf(lines, "%s %s %d\n", m, id, time.Now().Unix())
	}
	return appendFile(path, lines, m != user && m != remote)
}

func appendFile(path string, data []byte, durable bool) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && durable {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func readLog(path string) ([]record, error) {
	data, err := safefile.Read(path, maxStateFile)
	return parseLog(string(data)), ignoreAbsent(err)
}

func parseLog(data string) (records []record) {
	for line := range strings.Lines(data) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		if id, ok := gitobject.ParseID(fields[1]); ok {
			seconds, _ := strconv.ParseInt(fields[2], 10, 64)
			records = append(records, record{mark(fields[0]), id, seconds})
		}
	}
	return records
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
