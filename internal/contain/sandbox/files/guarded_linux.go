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

// A guardedFile is what has happened at one protected path.
type guardedFile struct {
	checkout rules.Layout
	why      string
	// had is what stood there earlier in this run, the first first.
	had []history.Version
	// removed is what git has just removed, perhaps only to write another version.
	removed *removal
	// proposal is what the sandbox would have there now, if that differs.
	proposal *proposal.Proposal
	// written is the proposal that stood before git, which could not see it, checked out another.
	written *proposal.Proposal
	// temporary is a file that is likely to be renamed, and is no proposal yet.
	temporary *history.Version
	// announced is set once the writer has been told of proposal.
	announced bool
	// checkedOutBy is the git that last wrote the file, and saw the staged file's inode and times.
	checkedOutBy int
	isNewFolder  bool
	// isEmptiedFolder is set while git takes a folder for removed, though files stay in it.
	isEmptiedFolder bool
}

type removal struct {
	by int
	history.Version
	stat unix.Stat_t
}

// A guardedChange is a change that the rules refuse, but that can be passed by content or held.
type guardedChange struct {
	writer
	rule     rules.Guard
	why      string
	checkout rules.Layout
	// checksOut is set if the writer is git, and must not fail half way.
	checksOut bool
}

// guard returns what may become of the change that met with refusal, or nil if that stands.
func (b *Broker) guard(c *notify.Call, abs string, refusal error) *guardedChange {
	r, ok := refusal.(*rules.Refusal)
	if !ok || b.release == nil {
		return nil
	}
	g := &guardedChange{rule: b.rules.Guard(abs), why: r.Why}
	if g.rule == rules.Refused {
		return nil
	}
	g.writer, g.checkout = writerOf(c), b.rules.CheckoutAround(abs)
	if g.checksOut = g.writer.checksOut(g.checkout); g.rule == rules.HeldInCheckout && !g.checksOut {
		return nil
	}
	return g
}

func (b *Broker) guardedAt(abs string, g *guardedChange) *guardedFile {
	f := b.guarded[abs]
	if f == nil {
		f = &guardedFile{}
		b.guarded[abs] = f
	}
	f.checkout, f.why = g.checkout, g.why
	return f
}

func (f *guardedFile) temporaryFile() *history.Version {
	if f == nil {
		return nil
	}
	return f.temporary
}

func (f *guardedFile) proposes(v history.Version) bool {
	return f.proposal != nil && f.proposal.Version.Equal(v)
}

func (f *guardedFile) hasHad(v history.Version) bool { return slices.ContainsFunc(f.had, v.Equal) }

// isNew reports whether nothing was at f's path when this run first came to it.
func (f *guardedFile) isNew(current history.Version) bool {
	if len(f.had) == 0 {
		return current.Kind == history.Absent
	}
	return f.had[0].Kind == history.Absent
}

// isDeletionHeld reports whether the sandbox was told that it had deleted abs.
func (b *Broker) isDeletionHeld(abs string) bool {
	f := b.guarded[abs]
	return f != nil && (f.isEmptiedFolder || f.proposal != nil && f.proposal.Kind == history.Absent)
}

// isBelowHeldDeletion reports whether a file or link stays where git means a folder above abs to be.
func (b *Broker) isBelowHeldDeletion(abs string) bool {
	for dir := path.Dir(abs); len(b.guarded) > 0 && dir != "/" && dir != "."; dir = path.Dir(dir) {
		if f := b.guarded[dir]; f != nil && f.proposal != nil && f.proposal.Kind == history.Absent {
			return true
		}
	}
	return false
}

// holdsOnlyDeleted reports whether all that is left in the folder at p are files whose deletion is held.
func (b *Broker) holdsOnlyDeleted(p *place) bool {
	return !slices.ContainsFunc(p.entries(), func(name string) bool { return !b.isDeletionHeld(p.path + "/" + name) })
}

var absent = history.Version{Kind: history.Absent}

// version returns what is at p, as git would see it.
func (p *place) version() (history.Version, error) {
	switch {
	case !p.exists, p.kind().IsDir():
		return absent, nil
	case p.kind() == os.ModeSymlink:
		target, err := readlink(p.dir, p.entry)
		if target == standInTarget {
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

// stageGuarded answers an open of a protected file.
func (b *Broker) stageGuarded(p *place, o *opening, g *guardedChange) error {
	current, err := p.version()
	if err != nil {
		return err
	}
	if f := b.guarded[p.path]; f != nil && f.proposal != nil && f.proposal.Kind != history.Symlink && f.proposal.Base == proposal.Digest(current) {
		current = f.proposal.Version // so that appending goes on from there
	}
	name := strings.ToLower(p.entry)
	isTemporary := !p.exists && !g.isGit() && (o.has(unix.O_EXCL) && o.mode == 0o600 || strings.Contains(name, ".tmp") || strings.HasSuffix(name, "~"))
	staged := &stagedFile{}
	staged.take = func(p *place, content []byte, n creation, closing bool) error {
		v := fileVersion(content, n.mode&^n.umask)
		if isTemporary {
			b.guardedAt(p.path, g).temporary = &v
			return b.charge(p.path, v)
		}
		f, err := b.offer(p, g, v, n)
		if err != nil || !f.proposes(v) || g.checksOut {
			return err
		}
		if f.announced = true; closing && !g.isGit() {
			return errHeld
		}
		say(staged.stderr, b.heldNotice(f.proposal))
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

// offerNow is offer for a call that can be failed. Git is told that all went well.
func (b *Broker) offerNow(c *notify.Call, p *place, g *guardedChange, v history.Version, n creation) error {
	f, err := b.offer(p, g, v, n)
	if err != nil || !f.proposes(v) || g.checksOut {
		return err
	}
	if f.announced = true; !g.isGit() {
		return errHeld
	}
	sayTo(c, b.heldNotice(f.proposal))
	return nil
}

// renameGuarded stands in for renaming the file src to a protected path.
func (b *Broker) renameGuarded(c *notify.Call, src, dst *place, g *guardedChange) error {
	n := like(&src.stat)
	v := b.guarded[src.path].temporaryFile()
	if !src.exists {
		b.guarded[src.path].temporary = nil
		if n = (creation{mode: 0o666, umask: ownUmask()}); dst.exists && dst.kind().IsRegular() {
			n = like(&dst.stat)
		}
		return b.offerNow(c, dst, g, fileVersion(v.Content, n.mode), n)
	}
	g.verb, g.checksOut = "", false // "git mv" moves one file, and can take a failure
	return b.renameByCopy(src, func(v history.Version) error { return b.offerNow(c, dst, g, v, n) })
}

// offer puts v at p if the user had it there, and otherwise makes it the proposal of the file that it returns.
func (b *Broker) offer(p *place, g *guardedChange, v history.Version, n creation) (*guardedFile, error) {
	f := b.guardedAt(p.path, g)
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
		if v, ok := b.passes(p.path, f, g, v, current, removed); ok {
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
		if current = removed.Version; p.put(current, like(&removed.stat)) != nil {
			current = absent
		}
	}
	return f, b.hold(p, f, g, v, current)
}

// put makes v, which is not absence, what is at p.
func (p *place) put(v history.Version, n creation) error {
	if v.Kind == history.Symlink {
		return p.replace(0, func(temp string) error { return unix.Symlinkat(string(v.Content), p.dir, temp) })
	}
	return p.install(n, 0, writing(v.Content))
}

// removeGuarded answers the removal of a protected file. Git removes each file
// that it is about to write, and those that the commit it goes to lacks.
func (b *Broker) removeGuarded(c *notify.Call, p *place, g *guardedChange) error {
	f := b.guardedAt(p.path, g)
	current, err := p.version()
	refusal := b.rules.Remove(p.path)
	switch {
	case err != nil: // nothing of the kind can be held
		if refusal != nil {
			return refusal
		}
		return unix.Unlinkat(p.dir, p.entry, 0)
	case current.Kind == history.Absent: // a stand-in
	case refusal == nil, f.isNew(current):
	case !g.isGit() && rules.IsRewrittenOnInstall(p.path):
		return b.keep(p, f, g, absent, current) // the summary has it, should the file not come back
	case !g.isGit():
		return refusal
	case g.rule == rules.HeldUnlessKnown && (g.checksOut && !g.is("rm") || g.stashes()) && b.isKnown(p.path, f, absent, current):
	default:
		if err := b.hold(p, f, g, absent, current); err != nil || g.checksOut {
			return err
		}
		f.announced = true
		sayTo(c, b.heldNotice(f.proposal))
		return nil
	}
	if err := cmp.Or(b.remember(p.path, f, current), b.withdraw(f, g)); err != nil {
		return err
	}
	f.removed = &removal{g.pid, current, p.stat}
	return unix.Unlinkat(p.dir, p.entry, 0)
}

// removeAbsent answers the removal of a file that is not there, though the sandbox may have been told so.
func (b *Broker) removeAbsent(c *notify.Call, p *place) error {
	switch f := b.guarded[p.path]; {
	case f != nil && f.temporary != nil:
		f.temporary = nil
		return nil
	case f != nil && f.proposal != nil && f.proposal.CheckedOut:
		return b.withdraw(f, &guardedChange{writer: writerOf(c)})
	}
	return unix.ENOENT
}

// hold is keep, and tells the user or prepares for git.
func (b *Broker) hold(p *place, f *guardedFile, g *guardedChange, v, current history.Version) error {
	if err := b.keep(p, f, g, v, current); err != nil {
		return err
	}
	if g.checksOut {
		p.prepareForGit(g, v)
	} else {
		b.tell(&rules.Refusal{Path: p.path, Why: g.why})
	}
	return nil
}

// keep makes v the proposal for p, where current stays.
func (b *Broker) keep(p *place, f *guardedFile, g *guardedChange, v, current history.Version) (err error) {
	if err := b.charge(p.path, v); err != nil {
		return err
	}
	_, resolves := linemerge.ParseConflicts(current.Content) // "git add" must then take v, not the markers
	held := proposal.Proposal{
		Path: p.path, Version: v, Why: g.why, Base: proposal.Digest(current), Checkout: g.checkout,
		CheckedOut: g.checksOut || f.proposal != nil && f.proposal.CheckedOut || resolves && proposal.IsUnmerged(p.path, g.checkout),
	}
	if aside(func() { err = b.proposals.Put(held) }); err != nil {
		return &rules.Refusal{Path: p.path, Why: g.why + ", and the change could not be kept as a proposal: " + err.Error()}
	}
	if held.CheckedOut && f.proposal != nil && !f.proposal.CheckedOut {
		f.written = f.proposal
	}
	f.proposal, f.announced = &held, false
	return nil
}

// charge bounds what a run can put in Cordon's state folder.
func (b *Broker) charge(abs string, v history.Version) error {
	const most, overhead = 512 << 20, 4 << 10
	if b.proposed += len(v.Content) + overhead; b.proposed > most {
		return &rules.Refusal{Path: abs, Why: "this run has made too many proposals to keep another"}
	}
	return nil
}

// withdraw forgets f's proposal, since the sandbox has overwritten it. Git, which
// cannot see one that it did not write, overwrites only its own.
func (b *Broker) withdraw(f *guardedFile, g *guardedChange) (err error) {
	if f.proposal == nil || g.isGit() && !f.proposal.CheckedOut && f.proposal.Kind != history.Absent {
		return nil
	}
	if f.proposal.CheckedOut {
		err = b.exclude(f.proposal, false)
	}
	aside(func() { err = errors.Join(err, b.proposals.Drop(*f.proposal)) })
	f.proposal, f.written = f.written, nil
	return err
}

// detach turns a proposal that git checked out into one that git will leave alone.
func (b *Broker) detach(f *guardedFile) (err error) {
	detached := *f.proposal
	detached.CheckedOut = false
	if aside(func() { err = b.proposals.Put(detached) }); err != nil {
		return err
	}
	f.written = &detached
	return b.withdraw(f, &guardedChange{})
}

// tidyGuarded leaves nothing half done once the sandbox has ended.
func (b *Broker) tidyGuarded() {
	// Backwards, so that a folder comes after what is in it.
	for _, abs := range slices.Backward(slices.Sorted(maps.Keys(b.guarded))) {
		f := b.guarded[abs]
		b.tell(b.reach(abs, func(p *place) error {
			p.removeStandIn()
			if f.isNewFolder && b.holdsOnlyProposals(abs) {
				_ = unix.Unlinkat(p.dir, p.entry, unix.AT_REMOVEDIR) // unless it has other entries
			}
			v := f.temporary
			if f.temporary = nil; v == nil || b.isProposed(path.Dir(abs), *v) {
				return nil
			}
			return b.hold(p, f, &guardedChange{why: f.why, checkout: f.checkout}, *v, absent)
		}))
	}
}

// holdsOnlyProposals reports whether dir was made for proposals, none of which git knows of.
func (b *Broker) holdsOnlyProposals(dir string) (some bool) {
	for abs, f := range b.guarded {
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
	for abs, f := range b.guarded {
		if f.proposal != nil && path.Dir(abs) == dir && string(f.proposal.Content) == string(v.Content) {
			return true
		}
	}
	return false
}

// guardedChanges lists the protected files of the user's that are gone.
func (b *Broker) guardedChanges() (changes []Change) {
	for _, abs := range slices.Sorted(maps.Keys(b.guarded)) {
		f := b.guarded[abs]
		if f.removed != nil && !f.isNew(absent) && f.checkout == b.config.Layout {
			changes = append(changes, Change{Path: abs, Why: "removed: " + f.why})
		}
	}
	return changes
}
