package login

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	lockPoll = 50 * time.Millisecond
	// A lock folder is touched while it is held, and counts as abandoned once it is stale.
	touchEvery, staleAfter = 2 * time.Second, time.Minute
	lockTimeout            = staleAfter + refreshTimeout
)

// locks are taken in order: files by flock(2), and then folders in the manner of
// npm's proper-lockfile, where whoever makes the folder has the lock.
type locks struct{ files, folders []string }

// lock keeps out other runs, and the agent itself if it has a lock. Cordon's lock file is beside the
// login file, since runs may have different state folders.
func (l *Login) lock(ctx context.Context) (release func(), _ error) {
	all, _ := l.issuer.locks(l.path)
	all.files = append([]string{safefile.Resolve(l.path) + ".cordon-lock"}, all.files...)
	return all.hold(ctx)
}

func (all locks) hold(ctx context.Context) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	var held []func()
	release = func() {
		for _, unlock := range slices.Backward(held) {
			unlock()
		}
	}
	for i, path := range slices.Concat(all.files, all.folders) {
		take := holdFile
		if i >= len(all.files) {
			take = holdFolder
		}
		unlock, err := take(ctx, path)
		if err != nil {
			release()
			return nil, fmt.Errorf("locking %s: %w", path, err)
		}
		held = append(held, unlock)
	}
	return release, nil
}

func holdFile(ctx context.Context, path string) (unlock func(), _ error) {
	os.Mkdir(filepath.Dir(path), 0o700) // if the agent has not yet needed it
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	_, err := lock.TryLockContext(ctx, lockPoll)
	return func() { lock.Unlock() }, err
}

func holdFolder(ctx context.Context, folder string) (unlock func(), _ error) {
	if err := makeFolder(ctx, folder); errors.Is(err, fs.ErrPermission) {
		return func() {}, nil // nor can the agent take this one
	} else if err != nil {
		return nil, err
	}
	released := make(chan struct{})
	var holder sync.WaitGroup
	holder.Go(func() { keepFresh(folder, released) })
	return func() { close(released); holder.Wait() }, nil
}

func makeFolder(ctx context.Context, folder string) error {
	for {
		if err := os.Mkdir(folder, 0o700); !errors.Is(err, fs.ErrExist) {
			return err
		}
		if info, err := os.Lstat(folder); err == nil && info.IsDir() && time.Since(info.ModTime()) > staleAfter && os.Remove(folder) == nil {
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func keepFresh(folder string, released <-chan struct{}) {
	for {
		select {
		case <-released:
			os.Remove(folder)
			return
		case now := <-time.After(touchEvery):
			os.Chtimes(folder, now, now)
		}
	}
}
