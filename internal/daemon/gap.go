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

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/event"
)

// A gap is a result that the model read and the session did not. The hook cannot
// keep the text for later, since it cannot redact it, so it leaves an empty file.
func gapFile(dirs config.Dirs, session string) string {
	return filepath.Join(dirs.State, fmt.Sprintf("gap-%.16x", sha256.Sum256([]byte(session))))
}

// NoteGap must be called for a request that got no reply. If that held a result,
// the session's calls need approval until the user has spoken again.
func (c Client) NoteGap(req Request) error {
	if !slices.ContainsFunc(req.Events, func(e event.Event) bool { return e.Kind == event.ToolResult && e.Content != "" }) {
		return nil
	}
	if err := c.Dirs.MakeState(); err != nil {
		return err
	}
	return os.WriteFile(gapFile(c.Dirs, req.Session), nil, 0o600)
}

func hasGap(dirs config.Dirs, session string) bool {
	_, err := os.Lstat(gapFile(dirs, session))
	return !errors.Is(err, fs.ErrNotExist)
}

// mindGap returns d, unless d lets a call pass for want of knowing better.
func (g *Guard) mindGap(ctx context.Context, s *session, req Request, e event.Event, d event.Decision) event.Decision {
	switch {
	case isUserPrompt(e) && g.Service == nil:
		os.Remove(gapFile(g.Dirs, s.name))
	case e.Kind != event.ToolCall || d.Verdict != event.Allow:
	case s.forgotten || req.Missed || g.Service == nil && hasGap(g.Dirs, s.name):
		const cause = "Cordon missed an earlier result, so it could not decide who asked for this. It asks until the user's next prompt"
		return event.Decision{Verdict: event.Ask, Reason: g.logUndecided(ctx, req, event.Ask, cause)}
	}
	return d
}
