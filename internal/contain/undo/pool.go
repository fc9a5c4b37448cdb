package undo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// pool is the content that the workspaces of one repository share. It lies in
// the folder of the main checkout's store, and its lock covers all their points.
// Unrelated projects have little in common, and would only wait for each other.
type pool struct {
	*objects
	lock *flock.Flock
	// lateCopies holds the copies made at a file's first change, by the stamp under which points deferred
	// it. An entry is stable if the file still had that stamp, and no writer.
	lateCopies map[stamp]*entry
}

const lockTimeout = 5 * time.Minute

func lockStore(ctx context.Context, dir string, timeout time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return lock, nil
}

func openPool(ctx context.Context, dir string, timeout time.Duration) (p *pool, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p = &pool{lateCopies: map[stamp]*entry{}}
	if p.lock, err = lockStore(ctx, dir, timeout); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, "late"))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		p.objects, err = openObjects(dir)
	}
	if err != nil {
		p.lock.Close()
		return nil, err
	}
	copies, _ := decodePage(data) // if it is damaged, an undo names those files as lost
	for _, e := range copies {
		p.lateCopies[e.stamp] = e
	}
	return p, nil
}

func (p *pool) close() {
	p.objects.close()
	p.lock.Close()
}

func (p *pool) saveLate() error {
	return p.write(p.path("late"), appendPage(nil, slices.Collect(maps.Values(p.lateCopies))), true)
}

// fillIn gives deferred files the copies that were made since.
func (p *pool) fillIn(entries []*entry) {
	for _, e := range entries {
		if e.omitted != deferred {
			continue
		} else if late := p.lateCopies[e.stamp]; late != nil {
			e.omitted, e.content, e.inexact = kept, late.content, !late.stable
		}
	}
}

// poolOf returns the folder of the pool that the store in dir uses.
func poolOf(dir string) (string, error) {
	name, err := os.ReadFile(filepath.Join(dir, "pool"))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(name) == 0 {
		return dir, nil
	}
	return filepath.Join(filepath.Dir(dir), string(name)), err
}

// stores lists the folders of all workspaces' stores.
func stores(root string) (dirs []string, err error) {
	names, err := os.ReadDir(root)
	for _, name := range names {
		if name.IsDir() {
			dirs = append(dirs, filepath.Join(root, name.Name()))
		}
	}
	return dirs, err
}

// collect frees the copies that no point needs.
func (p *pool) collect() error {
	dirs, err := stores(filepath.Dir(p.dir))
	if err != nil {
		return err
	}
	u := usage{map[digest]bool{}, map[digest]bool{}, map[stamp]bool{}}
	for _, dir := range dirs {
		if pool, err := poolOf(dir); err != nil {
			return err
		} else if pool != p.dir {
			continue
		}
		ids, err := pointIDs(dir)
		if err != nil {
			return err
		}
		for _, id := range ids {
			r, err := readRecord(dir, id)
			if err == nil {
				err = p.mark(u, r)
			}
			if err := systemError(err); err != nil {
				return err
			}
		}
		for _, end := range liveSpans(dir) {
			if err := systemError(p.mark(u, end)); err != nil {
				return err
			}
		}
	}
	copies := len(p.lateCopies)
	maps.DeleteFunc(p.lateCopies, func(st stamp, _ *entry) bool { return !u.deferred[st] })
	for _, e := range p.lateCopies {
		u.needed[e.content] = true
	}
	if err := p.keepOnly(u.needed); err != nil || len(p.lateCopies) == copies {
		return err
	}
	return p.saveLate()
}

// systemError drops the error of a damaged point, which needs nothing. After any other it may be readable later.
func systemError(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && !errors.Is(errno, fs.ErrNotExist) {
		return errno
	}
	return nil
}

// usage is what points need.
type usage struct {
	needed   map[digest]bool
	read     map[digest]bool // pages already visited; needed cannot tell, since a file may have a page's content
	deferred map[stamp]bool
}

func (p *pool) mark(u usage, r record) error {
	roots, err := r.roots()
	for _, root := range roots {
		u.needed[root] = true
		pages, err := p.pages(root)
		if err != nil {
			return err
		}
		for _, page := range pages {
			if u.read[page] {
				continue
			}
			entries, err := p.page(page)
			if err != nil {
				return err
			}
			u.needed[page], u.read[page] = true, true
			for _, e := range entries {
				if e.hasContent() {
					u.needed[e.content] = true
				} else if e.omitted == deferred {
					u.deferred[e.stamp] = true
				}
			}
		}
	}
	return err
}
