package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// Whatever a crash has left in the log, the next record is read, and those before keep their ranks.
func FuzzAppendLog(f *testing.F) {
	id := gitobject.ID(strings.Repeat("ab", 20))
	f.Add("user " + string(id) + " 1\nuser " + string(id[:20]))
	f.Fuzz(func(t *testing.T, before string) {
		path := filepath.Join(t.TempDir(), logFile)
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := appendLog(path, remote, []gitobject.ID{id}); err != nil {
			t.Fatal(err)
		}
		records, err := readLog(path)
		if n := len(parseLog(before)); err != nil || len(records) != n+1 || records[n].mark != remote || records[n].id != id {
			t.Errorf("%v, %v", records, err)
		}
	})
}
