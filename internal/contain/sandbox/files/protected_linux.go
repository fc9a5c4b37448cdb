package files

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/proposal/linemerge"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A protectedFile records what this run has done at one protected path.
type protectedFile struct {
	checkout rules.Layout
	why      string
	// had lists the versions that were there earlier in this run, oldest first.
	had []history.Version
	// removed is what git has just removed, perhaps only to write another version.
	removed *removal
	// proposal is what the sandbox would have there now, if that differs.
	proposal *proposal.Proposal
	// shadowed is an earlier proposal that git could not see when it checked out another.
	shadowed *proposal.Proposal
	// temporary is a file that is likely to be renamed, and is no proposal yet.
	temporary *history.Version
	// announced is set once the writer has been told of proposal.
	announced bool
	// checkedOutBy is the git that last wrote the file, and saw the staged file's inode and times.
	checkedOutBy int
	isNewFolder  bool
	// isEmptiedFolder is set while git believes that it removed this folder, though files remain in it.
	isEmptiedFolder bool
}

type removal struct {
	by int
	history.Version
	stat unix.Stat_t
}

// A protectedChange is a change that the rules refuse, but that may be allowed for its content or held
// as a proposal.
type protectedChange struct {
	writer
	rule     rules.Handling
	why      string
	checkout rules.Layout
	// checksOut is set if the writer is git, and must not fail half way.
	checksOut bool
}

// asProtectedChange returns how to handle a refused change, or nil if it must simply fail.
func (b *Broker) asProtectedChange(c *notify.Call, abs string, refusal error) *protectedChange {
	r, ok := refusal.(*rules.Refusal)
	if !ok || b.releaseProposals == nil {
		return nil
	}
	g := &protectedChange{rule: b.rules.Handling(abs), why: r.Why}
	if g.rule == rules.Refused {
		return nil
	}
	g.writer, g.checkout = writerOf(c), b.rules.CheckoutAround(abs)
	if g.checksOut = g.writer.checksOut(g.checkout); g.rule == rules.HeldInCheckout && !g.checksOut {
		return nil
	}
	return g
}

func (b *Broker) protectedAt(abs string, g *protectedChange) *protectedFile {
	f := b.protected[abs]
	if f == nil {
		f = &protectedFile{}
		b.protected[abs] = f
	}
	f.checkout, f.why = g.checkout, g.why
	return f
}

func (f *protectedFile) temporaryFile() *history.Version {
	if f == nil {
		return nil
	}
	return f.temporary
}

func (f *protectedFile) proposes(v history.Version) bool {
	return f.proposal != nil && f.proposal.Version.Equal(v)
}

func (f *protectedFile) hasHad(v history.Version) bool { return slices.ContainsFunc(f.had, v.Equal) }

// isNew reports whether f's path was empty when this run first touched it.
func (f *protectedFile) isNew(current history.Version) bool {
	if len(f.had) == 0 {
		return current.Kind == history.Absent
	}
	return f.had[0].Kind == history.Absent
}

// isDeletionHeld reports whether the sandbox was told that it had deleted abs.
func (b *Broker) isDeletionHeld(abs string) bool {
	f := b.protected[abs]
	return f != nil && (f.isEmptiedFolder || f.proposal != nil && f.proposal.Kind == history.Absent)
}

// isBelowHeldDeletion reports whether git wants a folder above abs where a file or link remains,
// because its deletion is held.
func (b *Broker) isBelowHeldDeletion(abs string) bool {
	for dir := path.Dir(abs); len(b.protected) > 0 && dir != "/" && dir != "."; dir = path.Dir(dir) {
		if f := b.protected[dir]; f != nil && f.proposal != nil && f.proposal.Kind == history.Absent {
			return true
		}
	}
	return false
}

// holdsOnlyDeleted reports whether all that is left in the folder at p are files whose deletion is held.
func (b *Broker) holdsOnlyDeleted(p *dirEntry) bool {
	return !slices.ContainsFunc(p.entries(), func(name string) bool { return !b.isDeletionHeld(p.path + "/" + name) })
}

var absent = history.Version{Kind: history.Absent}

// version returns what is at p, as git would see it.
func (p *dirEntry) version() (history.Version, error) {
	switch {
	case !p.exists, p.kind().IsDir():
		return absent, nil
	case p.kind() == os.ModeSymlink:
		target, err := readlink(p.dir, p.name)
		if target == placeholderTarget {
			return absent, nil
		}
		return history.Version{Kind: history.Symlink, Content: []byte(target)}, err
	}
	content, err := p.read(proposal.MaxSize)
	return fileVersion(content, p.stat.Mode), err
}

func fileVersion(content []byte, mode uint32) history.Version {
	if mode&0o100 != 0 {
		return history.Version{Kind: history.Executable, Content: content}
	}
	return history.Version{Kind: history.File, Content: content}
}

// stageProtected answers an open of a protected file.
func (b *Broker) stageProtected(p *dirEntry, o *openCall, g *protectedChange) error {
	current, err := p.version()
	if err != nil {
		return err
	}
	if f := b.protected[p.path]; f != nil && f.proposal != nil && f.proposal.Kind != history.Symlink && f.proposal.Base == proposal.Digest(current) {
		current = f.proposal.Version // so that appending goes on from there
	}
	name := strings.ToLower(p.name)
	isTemporary := !p.exists && !g.isGit() && (o.has(unix.O_EXCL) && o.mode == 0o600 || strings.Contains(name, ".tmp") || strings.HasSuffix(name, "~"))
	staged := &stagedFile{}
	staged.commit = func(p *dirEntry, content []byte, n fileMode, closing bool) error {
		v := fileVersion(content, n.mode&^n.umask)
		if isTemporary {
			b.protectedAt(p.path, g).temporary = &v
			return b.countAgainstQuota(p.path, v)
		}
		f, err := b.submit(p, g, v, n)
		if err != nil || !f.proposes(v) || g.checksOut {
			return err
		}
		if f.announced = true; closing && !g.isGit() {
			return errHeld
		}
		printLine(staged.stderr, b.heldNotice(f.proposal))
		return nil
	}
	if g.isGit() && !g.checksOut {
		staged.stderr = stderrOf(o.Call)
	}
	return b.stage(p, o, staged, current.Content)
}

// errHeld fails a change that was kept as a proposal. The user has been told already.
const errHeld = unix.EACCES

func (b *Broker) heldNotice(p *proposal.Proposal) string {
	notice := strings.TrimPrefix(p.Path, b.config.Workspace+"/") + " was not changed (" + p.Why + "). The change is kept as a proposal for the user"
	if p.HasConflicts() {
		notice += `. It has conflicts that the file does not show: see "git show :2:FILE :3:FILE", write the resolved file, and add it`
	} else if p.CheckedOut {
		notice += ", and git's index and commits have it"
	}
	return notice + "."
}

// submitNow is submit for a call that can return an error. Git alone is told that it succeeded.
func (b *Broker) submitNow(c *notify.Call, p *dirEntry, g *protectedChange, v history.Version, n fileMode) error {
	f, err := b.submit(p, g, v, n)
	if err != nil || !f.proposes(v) || g.checksOut {
		return err
	}
	if f.announced = true; !g.isGit() {
		return errHeld
	}
	printToCaller(c, b.heldNotice(f.proposal))
	return nil
}

// renameProtected emulates renaming the file src to a protected path.
func (b *Broker) renameProtected(c *notify.Call, src, dst *dirEntry, g *protectedChange) error {
	if !src.exists {
		v, n := b.takeTemporary(src, dst)
		return b.submitNow(c, dst, g, v, n)
	}
	n := modeOf(&src.stat)
	g.verb, g.checksOut = "", false // "git mv" moves one file, and can take a failure
	return b.renameByCopy(src, func(v history.Version) error { return b.submitNow(c, dst, g, v, n) })
}

// takeTemporary returns the file that the sandbox believes to be at src, with the mode that it gets at dst.
func (b *Broker) takeTemporary(src, dst *dirEntry) (history.Version, fileMode) {
	f, n := b.protected[src.path], fileMode{mode: 0o666, umask: ownUmask()}
	if dst.exists && dst.kind().IsRegular() {
		n = modeOf(&dst.stat)
	}
	content := f.temporary.Content
	f.temporary = nil
	return fileVersion(content, n.mode), n
}

// renameTemporary completes a save by rename in a protected folder, onto a file that may be changed.
func (b *Broker) renameTemporary(src, dst *dirEntry) error {
	if err := cmp.Or(b.rules.Create(dst.path, 0), b.rules.Modify(dst.path)); err != nil {
		return err
	}
	return b.made(dst, 0, dst.put(b.takeTemporary(src, dst)))
}

// submit installs v at p if the user already had it there, and otherwise makes it the proposal for p.
func (b *Broker) submit(p *dirEntry, g *protectedChange, v history.Version, n fileMode) (*protectedFile, error) {
	f := b.protectedAt(p.path, g)
	current, err := p.version()
	if err != nil {
		return nil, err
	}
	removed := f.removed
	if f.removed, f.isEmptiedFolder = nil, false; g.checksOut {
		f.checkedOutBy = g.pid
	}
	if v.Equal(current) {
		return f, b.withdraw(f, g)
	}
	if g.rule == rules.HeldUnlessKnown && p.dir >= 0 && !p.kind().IsDir() {
		if v, ok := b.allowedVersion(p.path, f, g, v, current, removed); ok {
			if err := b.remember(p.path, f, current); err != nil {
				return nil, err
			}
			if err := p.put(v, n); err != nil {
				return nil, err
			}
			b.rules.Installed(p.path, p.kind())
			return f, b.withdraw(f, g)
		}
	}
	if removed != nil && removed.by == g.pid && !p.exists {
		if current = removed.Version; p.put(current, modeOf(&removed.stat)) != nil {
			current = absent
		}
	}
	return f, b.hold(p, f, g, v, current)
}

// put writes v, a file or a link, at p.
func (p *dirEntry) put(v history.Version, n fileMode) error {
	if v.Kind == history.Symlink {
		return p.replace(0, func(temp string) error { return unix.Symlinkat(string(v.Content), p.dir, temp) })
	}
	return p.install(n, 0, writing(v.Content))
}

// removeProtected answers the removal of a protected file. Git removes each file
// that it is about to write, and those that the commit it goes to lacks.
func (b *Broker) removeProtected(c *notify.Call, p *dirEntry, g *protectedChange) error {
	f := b.protectedAt(p.path, g)
	current, err := p.version()
	refusal := b.rules.Remove(p.path)
	switch {
	case err != nil: // it cannot be read, so it cannot be a proposal
		if refusal != nil {
			return refusal
		}
		return unix.Unlinkat(p.dir, p.name, 0)
	case current.Kind == history.Absent: // a placeholder link
	case refusal == nil, f.isNew(current):
	case !g.isGit() && rules.IsRewrittenOnInstall(p.path):
		return b.propose(p, f, g, absent, current) // the summary lists it if the file does not come back
	case !g.isGit():
		return refusal
	case g.rule == rules.HeldUnlessKnown && (g.checksOut && !g.is("rm") || g.stashes()) && b.isKnown(p.path, f, absent, current):
	default:
		if err := b.hold(p, f, g, absent, current); err != nil || g.checksOut {
			return err
		}
		f.announced = true
		printToCaller(c, b.heldNotice(f.proposal))
		return nil
	}
	if err := cmp.Or(b.remember(p.path, f, current), b.withdraw(f, g)); err != nil {
		return err
	}
	f.removed = &removal{g.pid, current, p.stat}
	return unix.Unlinkat(p.dir, p.name, 0)
}

// removeAbsent answers the removal of a file that is not there, though the sandbox may have been told so.
func (b *Broker) removeAbsent(c *notify.Call, p *dirEntry) error {
	switch f := b.protected[p.path]; {
	case f != nil && f.temporary != nil:
		f.temporary = nil
		return nil
	case f != nil && f.proposal != nil && f.proposal.CheckedOut:
		return b.withdraw(f, &protectedChange{writer: writerOf(c)})
	}
	return unix.ENOENT
}

// hold is propose, and then reports the refusal or prepares the file for git.
func (b *Broker) hold(p *dirEntry, f *protectedFile, g *protectedChange, v, current history.Version) error {
	if err := b.propose(p, f, g, v, current); err != nil {
		return err
	}
	if g.checksOut {
		p.prepareForGit(g, v)
	} else {
		b.reportRefusal(&rules.Refusal{Path: p.path, Why: g.why})
	}
	return nil
}

// propose stores v as the proposal for p. The file itself stays as current.
func (b *Broker) propose(p *dirEntry, f *protectedFile, g *protectedChange, v, current history.Version) (err error) {
	if err := b.countAgainstQuota(p.path, v); err != nil {
		return err
	}
	_, resolves := linemerge.ParseConflicts(current.Content) // "git add" must then take v, not the markers
	held := proposal.Proposal{
		Path: p.path, Version: v, Why: g.why, Base: proposal.Digest(current), Checkout: g.checkout,
		CheckedOut: g.checksOut || f.proposal != nil && f.proposal.CheckedOut || resolves && proposal.IsUnmerged(p.path, g.checkout),
	}
	if onNormalThread(func() { err = b.proposals.Put(held) }); err != nil {
		return &rules.Refusal{Path: p.path, Why: g.why + ", and the change could not be kept as a proposal: " + err.Error()}
	}
	if held.CheckedOut && f.proposal != nil && !f.proposal.CheckedOut {
		f.shadowed = f.proposal
	}
	f.proposal, f.announced = &held, false
	return nil
}

// countAgainstQuota bounds what a run can put in Cordon's state folder.
func (b *Broker) countAgainstQuota(abs string, v history.Version) error {
	const most, overhead = 512 << 20, 4 << 10
	if b.proposed += len(v.Content) + overhead; b.proposed > most {
		return &rules.Refusal{Path: abs, Why: "this run has made too many proposals to keep another"}
	}
	return nil
}

// withdraw drops f's proposal, since the sandbox has overwritten it. Git overwrites only proposals
// that it checked out itself, since it cannot see the others.
func (b *Broker) withdraw(f *protectedFile, g *protectedChange) (err error) {
	if f.proposal == nil || g.isGit() && !f.proposal.CheckedOut && f.proposal.Kind != history.Absent {
		return nil
	}
	if f.proposal.CheckedOut {
		err = b.exclude(f.proposal, false)
	}
	onNormalThread(func() { err = errors.Join(err, b.proposals.Drop(*f.proposal)) })
	f.proposal, f.shadowed = f.shadowed, nil
	return err
}

// detach turns a proposal that git checked out into one that git will leave alone.
func (b *Broker) detach(f *protectedFile) (err error) {
	detached := *f.proposal
	detached.CheckedOut = false
	if onNormalThread(func() { err = b.proposals.Put(detached) }); err != nil {
		return err
	}
	f.shadowed = &detached
	return b.withdraw(f, &protectedChange{})
}

// cleanUpProtected removes placeholder links and unused folders once the sandbox has ended, and turns
// leftover temporary files into proposals.
func (b *Broker) cleanUpProtected() {
	// Backwards, so that a folder comes after what is in it.
	for _, abs := range slices.Backward(slices.Sorted(maps.Keys(b.protected))) {
		f := b.protected[abs]
		b.reportRefusal(b.withEntryAt(abs, func(p *dirEntry) error {
			p.removePlaceholder()
			if f.isNewFolder && b.holdsOnlyProposals(abs) {
				_ = unix.Unlinkat(p.dir, p.name, unix.AT_REMOVEDIR) // unless it has other entries
			}
			v := f.temporary
			if f.temporary = nil; v == nil || b.isProposed(path.Dir(abs), *v) {
				return nil
			}
			return b.hold(p, f, &protectedChange{why: f.why, checkout: f.checkout}, *v, absent)
		}))
	}
}

// holdsOnlyProposals reports whether dir was made for proposals, none of which git knows of.
func (b *Broker) holdsOnlyProposals(dir string) (some bool) {
	for abs, f := range b.protected {
		if f.proposal != nil && strings.HasPrefix(abs, dir+"/") {
			if some = true; f.proposal.CheckedOut {
				return false
			}
		}
	}
	return some
}

// isProposed reports whether v is proposed for some file in dir.
func (b *Broker) isProposed(dir string, v history.Version) bool {
	for abs, f := range b.protected {
		if f.proposal != nil && path.Dir(abs) == dir && string(f.proposal.Content) == string(v.Content) {
			return true
		}
	}
	return false
}

// removedProtected lists the user's protected files that are gone.
func (b *Broker) removedProtected() (changes []Change) {
	for _, abs := range slices.Sorted(maps.Keys(b.protected)) {
		f := b.protected[abs]
		if f.removed != nil && !f.isNew(absent) && f.checkout == b.config.Layout {
			changes = append(changes, Change{Path: abs, Why: "removed: " + f.why})
		}
	}
	return changes
}
