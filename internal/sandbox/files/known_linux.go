package files

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/history"
	"github.com/cordon/cordon/internal/proposal"
	"github.com/cordon/cordon/internal/sandbox/files/rules"
)

// isKnown reports whether the user had v at abs. For a link, that goes for all that it would lead to.
func (b *Broker) isKnown(abs string, f *guardedFile, v, current history.Version) bool {
	// A checkout made around the user's files must not give them another file's history.
	hasHistory := f.isNew(current) || f.checkout == b.config.Layout || slices.Contains(b.rules.Repositories(), f.checkout)
	if !slices.Contains(f.had, proposal.Digest(v)) && !(hasHistory && b.isInHistory(abs, f.checkout, v)) {
		return false
	}
	if v.Kind != history.Symlink {
		return true
	}
	exposed, err := b.rules.Exposed(abs, string(v.Content))
	return err == nil && !slices.ContainsFunc(exposed, func(other string) bool { return !b.isUsersOwn(other) })
}

// isUsersOwn reports whether an unprotected file holds what the user had there, and will go on doing so once it is protected.
func (b *Broker) isUsersOwn(abs string) (is bool) {
	_ = b.reach(abs, func(p *place) error { // what cannot be read is not
		if p.kind().IsRegular() && p.mayHaveWriter() {
			return nil
		}
		v, err := p.version()
		is = err == nil && b.isInHistory(abs, b.rules.CheckoutAround(abs), v)
		return err
	})
	return is
}

func (p *place) mayHaveWriter() bool {
	fd, err := unix.Openat(p.dir, p.entry, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	return leaseForReading(fd) != nil
}

// leaseForReading fails with EAGAIN if anyone has the file open for writing, or mapped so.
func leaseForReading(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return err
}

func (b *Broker) isInHistory(abs string, checkout rules.Layout, v history.Version) bool {
	repository, rel := proposal.Proposal{Path: abs, Checkout: checkout}.InHistory(b.config.Workspace)
	// The second is for a clone of the workspace's repository.
	return b.history.Had(repository, rel, v) || repository != b.config.Common && b.history.Had(b.config.Common, rel, v)
}

// remember notes what is about to be replaced, so that it can come back, as from a stash.
func (b *Broker) remember(abs string, f *guardedFile, v history.Version) (err error) {
	// Any later version was known already. And an earlier run may have made a
	// nested checkout around files of its own, to have them taken for the user's.
	if len(f.had) == 0 && v.Kind != history.Absent && f.checkout == b.config.Layout {
		repository, rel := proposal.Proposal{Path: abs, Checkout: f.checkout}.InHistory(b.config.Workspace)
		err = b.history.Remember(repository, rel, v)
	}
	if digest := proposal.Digest(v); !slices.Contains(f.had, digest) {
		f.had = append(f.had, digest)
	}
	return err
}
