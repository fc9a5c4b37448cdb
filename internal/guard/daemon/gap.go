package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
)

// A gap is a result that the model read and the session did not. The hook cannot
// keep the text for later, since it cannot redact it, so it leaves an empty file:
// in the state folder or, since that may be what failed, among the temporary files.
func (c Client) gapMarks(session string) [2]string {
	sum := sha256.Sum256([]byte(c.Dirs.State + "\x00" + session))
	return [...]string{filepath.Join(c.Dirs.State, fmt.Sprintf("gap-%.16x", sum)), filepath.Join(os.TempDir(), fmt.Sprintf("cordon-gap-%.16x", sum))}
}

// NoteGap must be called for a request that got no reply. If that held a result,
// the session's calls need approval until the user has spoken again.
func (c Client) NoteGap(req Request) (err error) {
	if !slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.ToolResult && e.Content != "" }) {
		return nil
	}
	c.Dirs.MakeState()
	for _, mark := range c.gapMarks(req.Session) {
		var f *os.File
		if f, err = os.OpenFile(mark, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			return f.Close()
		} else if errors.Is(err, fs.ErrExist) {
			return nil
		}
	}
	return err
}

func (c Client) hasGap(session string) bool {
	marks := c.gapMarks(session)
	_, inState := os.Lstat(marks[0])
	_, inTemp := os.Lstat(marks[1])
	return !errors.Is(inState, fs.ErrNotExist) || inTemp == nil
}

func (c Client) closeGap(session string) {
	for _, mark := range c.gapMarks(session) {
		os.Remove(mark)
	}
}

// mindGap returns d, unless d lets a call pass for want of knowing better.
func (g *Guard) mindGap(ctx context.Context, s *session, req Request, e event.Event, d event.Decision) event.Decision {
	if e.Kind != event.ToolCall || d.Verdict != event.Allow || !s.forgotten && !req.Missed {
		return d
	}
	const cause = "Cordon missed an earlier result, so it could not decide who asked for this. It asks until the user's next prompt"
	return event.Decision{Verdict: event.Ask, Reason: g.logUndecided(ctx, req, event.Ask, cause)}
}
