package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
)

func (s *Store) setting(ctx context.Context, name string) (string, error) {
	values, err := list(ctx, s, scanOne[string], "SELECT value FROM settings WHERE name = $1", name)
	if len(values) == 0 {
		return "", err
	}
	return values[0], err
}

// editSetting changes a setting in one step. One that was never set is empty.
func (s *Store) editSetting(ctx context.Context, name string, edit func([]byte) ([]byte, error)) error {
	return s.write(ctx, func(t tx) error {
		if _, err := t.lockChain(); err != nil { // the setting may have no row to lock
			return err
		}
		rows, err := t.query("SELECT value FROM settings WHERE name = $1", name)
		old, err := collect(rows, err, scanOne[[]byte])
		if err != nil {
			return err
		}
		value, err := edit(bytes.Join(old, nil))
		if err != nil {
			return err
		}
		return t.exec("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, value)
	})
}

// Allowed returns the text that stands in for allowed.yaml on a shared store.
func (s *Store) Allowed(ctx context.Context) (string, error) { return s.setting(ctx, "allowed") }

// EditAllowed changes that text in one step, unless edit fails.
func (s *Store) EditAllowed(ctx context.Context, edit func(old []byte) ([]byte, error)) error {
	return s.editSetting(ctx, "allowed", edit)
}

// Key returns the key for the fingerprints of secrets, which all who share the
// store must agree on. If own is empty, the first caller makes one and the store
// keeps it. Otherwise the store keeps only a digest, to tell a different key by.
func (s *Store) Key(ctx context.Context, own []byte) (key []byte, _ error) {
	const inStore, digestOnly = "key:", "digest:"
	err := s.editSetting(ctx, "key", func(kept []byte) ([]byte, error) {
		stored, isStored := bytes.CutPrefix(kept, []byte(inStore))
		digest := fmt.Appendf(nil, "%s%x", digestOnly, sha256.Sum256(own))
		switch key = own; {
		case len(own) > 0 && (len(kept) == 0 || bytes.Equal(kept, digest)):
			return digest, nil
		case len(own) > 0:
			return nil, errors.New("was set up with another fingerprint key, and this one would match none of its fingerprints")
		case len(kept) == 0:
			key = []byte(rand.Text() + rand.Text())
			return append([]byte(inStore), key...), nil
		case !isStored:
			return nil, errors.New("was set up with a fingerprint key of your own: name its file with --key-file")
		}
		key = stored
		return kept, nil
	})
	return key, err
}
