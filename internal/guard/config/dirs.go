// Package config knows where Cordon's files live, and builds the policy in
// force from them: the default, the user's files, then the workspace's.
package config

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
)

// HomeVariable names the folder that holds all of Cordon's files, if it is set.
const HomeVariable = "CORDON_HOME"

// Dirs are the absolute paths of Cordon's folders, which need not exist yet.
type Dirs struct {
	Config string // what the user writes
	State  string // what Cordon writes; private to the user
	// WorkspacePolicy, if set, is a trusted file that is read in place of any
	// workspace's own: in CI, the default branch's copy.
	WorkspacePolicy string
	// BasePolicy, if set, is the content of a trusted file that all others add to.
	BasePolicy string
	// AgentPolicy, if set, holds the tool contracts of an agent profile, which the user's files may replace.
	AgentPolicy string
	// NamedPolicy, if set, is a trusted file that must exist, and adds to the user's.
	NamedPolicy string
	// Run, if set, is the ID of the run whose own entries apply too.
	Run string
}

// Locate finds the folders from CORDON_HOME, or else by the XDG convention.
func Locate() (Dirs, error) {
	if home := os.Getenv(HomeVariable); home != "" {
		home, err := filepath.Abs(home)
		return Dirs{Config: home, State: filepath.Join(home, "state")}, err
	}
	config, err := xdg("XDG_CONFIG_HOME", ".config")
	if err != nil {
		return Dirs{}, err
	}
	state, err := xdg("XDG_STATE_HOME", ".local/state")
	return Dirs{Config: config, State: state}, err
}

func xdg(variable, underHome string) (string, error) {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "cordon"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: set it, or %s", err, HomeVariable)
	}
	return filepath.Abs(filepath.Join(home, underHome, "cordon"))
}

// UserFile is the policy file that the user writes.
func (d Dirs) UserFile() string { return filepath.Join(d.Config, "cordon.yaml") }

// AllowedFile is the policy file that "cordon allow" writes.
func (d Dirs) AllowedFile() string { return filepath.Join(d.Config, "allowed.yaml") }

// AgentsDir holds the user's agent profiles.
func (d Dirs) AgentsDir() string { return filepath.Join(d.Config, "agents") }

// StoreFile is the database of sessions and the audit log.
func (d Dirs) StoreFile() string { return filepath.Join(d.State, "cordon.db") }

// NoteFile is where Cordon keeps a note of some kind about a file elsewhere.
// All spellings of path share one note.
func (d Dirs) NoteFile(kind, path string) string {
	return filepath.Join(d.State, kind+"-"+digest([]byte(safefile.Resolve(path)))[:32])
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// MakeState creates the state folder, and closes it to other users.
func (d Dirs) MakeState() error {
	if err := os.MkdirAll(d.State, 0o700); err != nil {
		return err
	}
	return os.Chmod(d.State, 0o700)
}

// Lock waits for its turn to change Cordon's files. The caller must unlock.
func (d Dirs) Lock() (unlock func(), err error) {
	if err := d.MakeState(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(d.State, "files.lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return func() { lock.Close() }, nil
}

// Key returns the random key for the fingerprints of secrets, and makes it on
// first use. A damaged key is an error: a new one would match no old fingerprint.
func (d Dirs) Key() ([]byte, error) {
	const size = 32
	unlock, err := d.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	path := filepath.Join(d.State, "fingerprint.key")
	key, err := safefile.Head(path, size+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		key = make([]byte, size)
		rand.Read(key)
		return key, safefile.Replace(path, key)
	case err == nil && len(key) != size:
		return nil, fmt.Errorf("%s is damaged: delete it, and Cordon forgets the secrets that earlier sessions saw", path)
	}
	return key, err
}

// OwnFiles lists what an agent must not change. The policy files and agent profiles are named
// apart from their folder because each may be a link to somewhere else.
func (d Dirs) OwnFiles() []string {
	files := []string{d.Config, d.State, d.UserFile(), d.AllowedFile()}
	if entries, err := os.ReadDir(d.AgentsDir()); err == nil {
		files = append(files, d.AgentsDir())
		for _, entry := range entries {
			files = append(files, filepath.Join(d.AgentsDir(), entry.Name()))
		}
	}
	if d.NamedPolicy != "" {
		files = append(files, d.NamedPolicy)
	}
	return files
}

// CheckOutside fails if a tree that a contained command is given overlaps Cordon's own files.
func (d Dirs) CheckOutside(tree, what string) error {
	for _, own := range d.OwnFiles() {
		if own = safefile.Resolve(own); safefile.Within(own, tree) {
			return fmt.Errorf("%s, %s, holds Cordon's own %s, which must stay out of reach: move that, or set %s", what, tree, own, HomeVariable)
		}
	}
	if state := safefile.Resolve(d.State); safefile.Within(tree, state) {
		return fmt.Errorf("%s, %s, lies in Cordon's state folder", what, tree)
	}
	return nil
}
