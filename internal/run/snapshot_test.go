package run

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/contain/undo"
)

func TestProgress(t *testing.T) {
	const line, erase = "cordon: saving the workspace for undo: ", "\r\x1b[K"
	for name, c := range map[string]struct {
		terminal bool
		takes    time.Duration
		want     string
	}{
		"quick":            {false, 900 * time.Millisecond, ""},
		"quick, terminal":  {true, 900 * time.Millisecond, ""},
		"slow":             {false, 10 * time.Second, line + "9 files found\n" + line + "1 of 8 files copied\n"},
		"slow, a terminal": {true, 1150 * time.Millisecond, erase + line + "9 files found" + erase + line + "1 of 8 files copied" + erase},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var out strings.Builder
				next := undo.Progress{Found: 9}
				stop := (&meter{&out, c.terminal}).follow(func() (p undo.Progress) {
					p, next = next, undo.Progress{Found: 9, Copied: 1, ToCopy: 8}
					return p
				})
				time.Sleep(c.takes)
				if stop(); out.String() != c.want {
					t.Errorf("got %q, want %q", out.String(), c.want)
				}
			})
		})
	}
}
