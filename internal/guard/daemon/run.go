package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/contain/toolchain/registry"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

const (
	idleExit     = 30 * time.Minute
	idleEviction = 15 * time.Minute
	checkEvery   = 500 * time.Millisecond
	drainTimeout = 3 * time.Second
)

// Run is the daemon. It returns when ctx ends, a client retires it, nobody has
// called for half an hour, or its files are gone; the process should then exit.
func Run(ctx context.Context, dirs config.Dirs) error { return run(ctx, dirs, idleExit) }

func run(ctx context.Context, dirs config.Dirs, idle time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	unlock, err := becomeTheDaemon(ctx, dirs)
	if err != nil {
		return err
	}
	defer unlock()
	key, err := dirs.Key()
	if err != nil {
		return err
	}
	db, err := store.Open(dirs.StoreFile())
	if err != nil {
		return err
	}
	defer db.Close()
	listener, err := Listen(socketPath(dirs))
	if err != nil {
		return err
	}
	socketInPlace := inPlace(socketPath(dirs))

	registries := registry.NewFinder(ctx, filepath.Join(dirs.State, "registries.json"))
	g := &guard.Guard{Dirs: dirs, Store: db, Key: key, IsRegistry: registries.IsRegistry}
	server := &Server{Handler: g, Retire: stop}
	server.lastUsed.Store(time.Now().UnixNano())
	served := make(chan error, 1)
	var pruning sync.WaitGroup
	pruning.Go(func() {
		g.Retain(ctx, func(_ store.Pruned, err error) {
			if err != nil {
				fmt.Fprintln(os.Stderr, "cannot prune the log:", err)
			}
		})
	})
	go func() {
		err := server.Serve(ctx, listener)
		stop()
		pruning.Wait()
		registries.Wait()
		served <- err
	}()
	for pause(ctx, checkEvery) == nil && !db.Moved() && socketInPlace() &&
		time.Since(time.Unix(0, server.lastUsed.Load())) < idle {
		g.Evict(time.Now().Add(-idleEviction))
		g.DropErased(ctx) // calls report a store that fails
	}
	stop()
	g.Drain()
	if socketInPlace() {
		os.Remove(socketPath(dirs))
	}
	select {
	case err := <-served:
		return err
	case <-time.After(drainTimeout):
		return nil // the hooks that still wait will ask the next daemon
	}
}

// becomeTheDaemon takes the life lock, waiting for a daemon that is on its way out.
func becomeTheDaemon(ctx context.Context, dirs config.Dirs) (unlock func(), err error) {
	if err := dirs.MakeState(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*drainTimeout)
	defer cancel()
	lock := lifeLock(dirs)
	if _, err = lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another daemon holds %s", lock.Path())
	}
	return func() { lock.Close() }, err
}

// inPlace returns a check that path is still the file that it is now.
func inPlace(path string) func() bool {
	then, _ := os.Lstat(path)
	return func() bool {
		now, err := os.Lstat(path)
		return err == nil && os.SameFile(then, now)
	}
}
