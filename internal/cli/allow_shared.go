package cli

import (
	"context"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/daemon"
	"github.com/cordon/cordon/internal/store"
)

// allowList is where "cordon allow" keeps its entries: config.Dirs, or a fleet's store.
type allowList interface {
	AllowedFile() string
	Allowed() (config.Allowed, error)
	EditAllowed(func(*config.Allowed) error) error
}

type sharedAllowList struct {
	ctx context.Context
	db  *store.Store
}

func (sharedAllowList) AllowedFile() string { return daemon.SharedAllowedName }

func (l sharedAllowList) Allowed() (config.Allowed, error) {
	text, err := l.db.Allowed(l.ctx)
	if err != nil {
		return config.Allowed{}, err
	}
	return config.ParseAllowed(l.AllowedFile(), []byte(text))
}

func (l sharedAllowList) EditAllowed(edit func(*config.Allowed) error) error {
	return daemon.EditSharedAllowed(l.ctx, l.db, edit)
}
