package doctor

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// CheckState reports why no call could be recorded in dirs, or nil. Before Cordon's
// first use there is nothing to check, and it makes nothing.
func CheckState(ctx context.Context, dirs config.Dirs) error {
	if _, err := os.Lstat(dirs.State); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := dirs.Key(); err != nil {
		return err
	}
	if err := checkRoom(dirs.State); err != nil {
		return err
	}
	db, err := store.Open(dirs.StoreFile())
	if err != nil {
		return err
	}
	return errors.Join(db.Ping(ctx), db.Close())
}

// checkRoom writes about as much as a few records take.
func checkRoom(dir string) error {
	f, err := os.CreateTemp(dir, "doctor-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(make([]byte, 64<<10))
	return errors.Join(err, f.Close())
}
