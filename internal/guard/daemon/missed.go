package daemon

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

// If a result gets no reply, the model has read text that the session has not. The hook cannot
// keep that text for later, since it cannot redact it, so it leaves a marker: in the state
// folder or, if that is what failed or is out of reach in a sandbox, among the temporary files.
func (c Client) missedMarkers(session string) []string {
	sum := sha256.Sum256([]byte(c.Dirs.State + "\x00" + session))
	inTemp := filepath.Join(os.TempDir(), fmt.Sprintf("cordon-gap-%.16x", sum))
	if InSandbox() {
		return []string{inTemp}
	}
	return []string{filepath.Join(c.Dirs.State, fmt.Sprintf("gap-%.16x", sum)), inTemp}
}

// NoteMissed must be called for a request that got no reply. If that held a result,
// the session's calls need approval until the user's next prompt.
func (c Client) NoteMissed(req guard.Request) (err error) {
	if !slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.ToolResult && e.Content != "" }) {
		return nil
	}
	if !InSandbox() {
		c.Dirs.MakeState()
	}
	for _, marker := range c.missedMarkers(req.Session) {
		if err = os.Mkdir(marker, 0o700); err == nil || errors.Is(err, fs.ErrExist) { // unlike opening a file, this follows no link
			return nil
		}
	}
	return err
}

func (c Client) hasMissed(session string) bool {
	return slices.ContainsFunc(c.missedMarkers(session), func(marker string) bool {
		_, err := os.Lstat(marker)
		return err == nil || !errors.Is(err, fs.ErrNotExist) && filepath.Dir(marker) == c.Dirs.State
	})
}

func (c Client) clearMissed(session string) {
	for _, marker := range c.missedMarkers(session) {
		os.Remove(marker)
	}
}
