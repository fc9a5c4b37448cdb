package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// Retain prunes the store as the policy's retention says, now and then every
// hour, until ctx ends. It tells report of each pruning that did something or failed.
func (g *Guard) Retain(ctx context.Context, report func(store.Pruned, error)) {
	for ctx.Err() == nil {
		if pruned, err := g.prune(ctx); ctx.Err() == nil && (err != nil || pruned.Sessions > 0) {
			report(pruned, err)
		}
		pause(ctx, time.Hour)
	}
}

func (g *Guard) prune(ctx context.Context) (store.Pruned, error) {
	files, err := g.files(Request{}, "") // no workspace has a say in what others keep
	if err != nil {
		return store.Pruned{}, nil // calls report a broken policy
	}
	settings, err := config.Settings(files)
	if err != nil || settings.Retention() == 0 {
		return store.Pruned{}, nil
	}
	return g.Store.Prune(ctx, time.Now().Add(-settings.Retention()))
}

// noticeOfPruning tells the user, at their next prompt, that a session has come
// back without its old records. Until then s.forgotten makes its calls need approval.
func (g *Guard) noticeOfPruning(ctx context.Context, s *session, req Request) (notices []string, _ error) {
	if !s.forgotten {
		return nil, nil
	}
	stored, err := g.Store.Join(ctx, req.Session, req.Workspace, req.Client)
	if err != nil {
		return nil, err
	}
	if s.forgotten = stored.Forgotten; !s.forgotten || !req.HasUserPrompt() { // another replica may have told
		return nil, nil
	}
	if err := g.Store.ClearForgotten(ctx, req.Session); err != nil {
		return nil, fmt.Errorf("resuming the session: %w", err)
	}
	s.forgotten = false
	const notice = "This session's earlier records were removed by retention or an erasure, so Cordon no longer knows what it read then. A new session is safer."
	return []string{g.logUndecided(ctx, req, event.Allow, notice)}, nil
}
