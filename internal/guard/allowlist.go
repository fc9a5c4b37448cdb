package guard

import (
	"context"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// AllowList is where the entries of "cordon allow" are kept: in Shared if that is
// set, or else in the user's allowed.yaml.
type AllowList struct {
	Dirs   config.Dirs
	Shared *store.Store
}

const sharedAllowedName = "the store's allowed.yaml"

// SharedAllowedFile returns the entries of a shared store as a policy file.
func SharedAllowedFile(content string) config.File {
	return config.File{Path: sharedAllowedName, Content: content, Trusted: true}
}

// String names the list, for messages.
func (l AllowList) String() string {
	if l.Shared == nil {
		return l.Dirs.AllowedFile()
	}
	return sharedAllowedName
}

// Read returns the entries.
func (l AllowList) Read(ctx context.Context) (config.Allowed, error) {
	if l.Shared == nil {
		return l.Dirs.Allowed()
	}
	content, err := l.Shared.Allowed(ctx)
	if err != nil {
		return config.Allowed{}, err
	}
	return config.ParseAllowed(sharedAllowedName, []byte(content))
}

// Edit changes the entries in one step, unless edit fails or the result would not
// be a valid policy file.
func (l AllowList) Edit(ctx context.Context, edit func(*config.Allowed) error) error {
	if l.Shared == nil {
		return l.Dirs.EditAllowed(edit)
	}
	return l.Shared.EditAllowed(ctx, func(old []byte) ([]byte, error) {
		a, err := config.ParseAllowed(sharedAllowedName, old)
		if err == nil {
			err = edit(&a)
		}
		if err != nil {
			return nil, err
		}
		return a.Encode(sharedAllowedName)
	})
}

// EditAllowed changes the AllowList that g follows.
func (g *Guard) EditAllowed(ctx context.Context, edit func(*config.Allowed) error) error {
	if g.Service == nil {
		return AllowList{Dirs: g.Dirs}.Edit(ctx, edit)
	}
	err := AllowList{g.Service.Dirs, g.Service.Shared}.Edit(ctx, edit)
	if err == nil {
		g.Service.Refresh(ctx) // if this fails, the next one brings the entry
	}
	return err
}
