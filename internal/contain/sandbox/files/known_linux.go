package files

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/proposal/linemerge"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
)

// allowedVersion returns what to install, if v is the user's own or git has merged it from two of the
// user's versions.
func (b *Broker) allowedVersion(abs string, f *protectedFile, g *protectedChange, v, current history.Version, removed *removal) (_ history.Version, ok bool) {
	if b.isKnown(abs, f, v, current) {
		return v, true
	}
	ours := current
	if removed != nil && removed.by == g.pid && current.Kind == history.Absent {
		ours = removed.Version
	}
	if v.Kind != ours.Kind || v.Kind != history.File && v.Kind != history.Executable {
		return v, false
	}
	if c, conflicted := linemerge.ParseConflicts(ours.Content); conflicted {
		ok = linemerge.IsMerge(v.Content, c.Ours, c.Theirs)
	} else if g.checksOut {
		ok = slices.ContainsFunc(b.candidates(abs, f), func(content []byte) bool {
			return linemerge.IsMerge(v.Content, ours.Content, content) && b.isKnown(abs, f, history.Version{Kind: v.Kind, Content: content}, current)
		})
	}
	if c, conflicted := linemerge.ParseConflicts(v.Content); conflicted {
		v.Content = c.Plain
	}
	return v, ok
}

// candidates returns what git may have merged into the file at abs.
func (b *Broker) candidates(abs string, f *protectedFile) (contents [][]byte) {
	for _, v := range f.had {
		contents = append(contents, v.Content)
	}
	return append(contents, b.history.Candidates(proposal.Proposal{Path: abs, Checkout: f.checkout}.InHistory(b.config.Workspace))...)
}

// isKnown reports whether the user had v at abs. For a link, the same must hold for every file that it leads to.
func (b *Broker) isKnown(abs string, f *protectedFile, v, current history.Version) bool {
	// A checkout made around the user's files must not give them another file's history.
	hasHistory := f.isNew(current) || f.checkout == b.config.Layout || slices.Contains(b.rules.Repositories(), f.checkout)
	if !f.hasHad(v) && !(hasHistory && (b.isInHistory(abs, f.checkout, v) || isInMainCheckout(abs, f.checkout, b.config.Common, v))) {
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
	_ = b.withEntryAt(abs, func(p *dirEntry) error { // an unreadable file does not count
		if p.kind().IsRegular() && p.mayHaveWriter() {
			return nil
		}
		v, err := p.version()
		is = err == nil && b.isInHistory(abs, b.rules.CheckoutAround(abs), v)
		return err
	})
	return is
}

func (p *dirEntry) mayHaveWriter() bool {
	fd, err := p.openForReading()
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

// isInMainCheckout reports whether abs lies in a linked worktree of the repository common, whose main
// checkout has v at the same protected path. That covers files that git ignores.
func isInMainCheckout(abs string, checkout rules.Layout, common string, v history.Version) bool {
	top, ok := strings.CutSuffix(common, "/.git")
	rel := proposal.Proposal{Path: abs, Checkout: checkout}.Rel()
	first, _, _ := strings.Cut(rel, "/")
	if !ok || checkout.Common != common || checkout.Top == top || v.Kind == history.Absent || rules.Obeyed(first) == "" || strings.HasPrefix(rel, ".claude/worktrees/") {
		return false
	}
	t, err := openTree(top)
	if err != nil {
		return false
	}
	defer unix.Close(t.fd)
	p, err := t.entryAt(t.path + "/" + rel)
	if err != nil {
		return false
	}
	defer p.close()
	there, err := p.version()
	return err == nil && there.Equal(v)
}

// remember notes what is about to be replaced, so that it can come back, as from a stash.
func (b *Broker) remember(abs string, f *protectedFile, v history.Version) (err error) {
	// Only the first version needs recording, since later ones were known already. Nested checkouts are
	// left out: an earlier run may have made one around its own files, to pass them off as the user's.
	if len(f.had) == 0 && v.Kind != history.Absent && f.checkout == b.config.Layout {
		repository, rel := proposal.Proposal{Path: abs, Checkout: f.checkout}.InHistory(b.config.Workspace)
		err = b.history.Remember(repository, rel, v)
	}
	if !f.hasHad(v) {
		f.had = append(f.had, v)
		err = cmp.Or(err, b.countAgainstQuota(abs, v))
	}
	return err
}
