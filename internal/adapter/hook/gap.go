package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// supervised reports whether the hook runs in the sandbox of "cordon run".
func supervised() bool { return os.Getenv(daemon.SocketVariable) != "" }

// gapFile marks a session whose model read a result that the firewall did not.
// In the sandbox the state folder is out of reach, so the hook keeps the mark in
// the run's private temp folder and minds it itself.
func gapFile(session string) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("cordon-gap-%.16x", sha256.Sum256([]byte(session))))
}

func noteGap(req daemon.Request) {
	if slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.ToolResult && e.Content != "" }) {
		os.Mkdir(gapFile(req.Session), 0o700) // unlike opening a file, this follows no link and cannot block
	}
}

// mindGap returns o, unless o lets a call pass for want of knowing better.
func mindGap(req daemon.Request, o Outcome) Outcome {
	for _, e := range req.Events {
		switch {
		case e.Kind == event.UserPrompt && e.Agent == "" && e.Source.Kind == event.FromUser:
			os.Remove(gapFile(req.Session))
		case e.Kind == event.ToolCall && o.Verdict == event.Allow:
			if _, err := os.Lstat(gapFile(req.Session)); !errors.Is(err, fs.ErrNotExist) {
				o.Verdict = event.Ask
				o.Reason = "Cordon missed an earlier result, so it could not decide who asked for this. It asks until the user's next prompt."
			}
		}
	}
	return o
}
