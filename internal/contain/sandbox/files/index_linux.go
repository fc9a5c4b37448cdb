package files

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/git/gitindex"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// When git checks out a file that is held, its index has the new version while
// the old one stays on disk. Left so, the next "git commit -a" would revert a
// change that nobody touched. So the broker reviews each index that git writes,
// and makes git take the file on disk for the one in the index.
//
// None of this protects the host: a command that defeats it only spoils its own commits.

// indexLock is where git writes a new index.
const indexLock = "index.lock"

// standInTarget is where a link leads that stands in for a held file until git
// has written its index. Nothing can be there.
const standInTarget = "/dev/null/held-by-cordon"

// isHiddenFromCheckout reports whether git is replacing the hidden file at s,
// as "git reset --hard" does. It is told that it has, so that it gets to the end.
func (b *Broker) isHiddenFromCheckout(c *notify.Call, s *sight) bool {
	return s.exists && kindOf(s.stat.Mode).IsRegular() && b.isSecret(s.path) &&
		b.rules != nil && writerOf(c).checksOut(b.rules.CheckoutAround(s.path))
}

// prepareForGit makes p pass for the held version v, as far as git looks.
func (p *place) prepareForGit(g *guardedChange, v history.Version) {
	// If these fail, git reports the file as changed or missing, and stops.
	if !p.exists && (v.Kind == history.Symlink || g.is("am", "apply")) { // git looks at those by name once it has written them
		_ = unix.Symlinkat(standInTarget, p.dir, p.entry)
	}
	// Git reads a file that is no older than the index, whatever the entry says.
	if past := time.Now().Unix() - 2; p.exists && p.stat.Mtim.Sec > past {
		_ = unix.UtimesNanoAt(p.dir, p.entry, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: past}}, unix.AT_SYMLINK_NOFOLLOW)
	}
}

func (p *place) removeStandIn() {
	if target, _ := readlink(p.dir, p.entry); target == standInTarget && unix.Unlinkat(p.dir, p.entry, 0) == nil {
		p.exists = false
	}
}

// closeIndex reviews the file that is being closed, if it is a new index. "git
// commit -a" closes it before it commits, and renames it only afterwards.
func (b *Broker) closeIndex(c *notify.Call) error {
	if len(b.guarded) == 0 {
		return nil
	}
	abs, err := readlink(unix.AT_FDCWD, c.Proc(descriptor(c).start()))
	if err != nil || path.Base(abs) != indexLock || !b.inRoots(abs) {
		return nil
	}
	return b.reach(abs, func(p *place) error { return b.reviewIndex(c, p) })
}

// An indexReview is the review of one new index.
type indexReview struct {
	*Broker
	writer
	call          *notify.Call
	format        gitobject.Format
	index, former *gitindex.Index
	edited        bool
	notices       int
}

func (b *Broker) reviewIndex(c *notify.Call, lock *place) error {
	gitDir := path.Dir(lock.path)
	var paths []string
	for abs, f := range b.guarded {
		if f.checkout.GitDir != gitDir {
			continue
		}
		if f.isEmptiedFolder = false; f.checkedOutBy != 0 || f.proposal != nil && f.proposal.CheckedOut {
			paths = append(paths, abs)
		}
	}
	if len(paths) == 0 || lock.stat.Size == 0 { // git took the lock, and wrote nothing
		return nil
	}
	slices.Sort(paths)
	r := indexReview{Broker: b, writer: writerOf(c), call: c, format: proposal.Proposal{Checkout: b.guarded[paths[0]].checkout}.Format()}
	data, err := lock.read(gitindex.MaxSize)
	if err == nil {
		r.index, err = gitindex.Parse(data, r.format)
	}
	if err != nil {
		return &rules.Refusal{Path: lock.path, Why: "cannot be kept in step with protected files: " + err.Error()}
	}
	r.former = &gitindex.Index{}
	_ = b.reach(gitDir+"/index", func(p *place) error { // a new checkout has none
		data, _ := p.read(gitindex.MaxSize)
		r.former, _ = gitindex.Parse(data, r.format)
		return nil
	})
	for _, abs := range paths {
		err := b.reach(abs, func(p *place) error { return r.review(p, b.guarded[abs]) })
		if err == unix.ENOENT || err == unix.ENOTDIR { // its folder is gone
			err = r.review(&place{dir: -1, path: abs}, b.guarded[abs])
		}
		if refusal, ok := err.(*rules.Refusal); ok {
			sayTo(c, refusal.Error())
			return err
		}
	}
	if !r.edited {
		return nil
	}
	return lock.install(like(&lock.stat), 0, writing(r.index.Bytes()))
}

// review makes the entry for one protected file right.
func (r *indexReview) review(p *place, f *guardedFile) error {
	p.removeStandIn()
	onDisk, err := p.version()
	if err != nil {
		return err
	}
	rel := proposal.Proposal{Path: p.path, Checkout: f.checkout}.Rel()
	entries, held := r.index.Find(rel), f.proposal
	if f.checkedOutBy != r.pid {
		f.checkedOutBy = 0 // that git has ended, so its index is written
	}
	// Once the user has changed the file, it is theirs to commit.
	isHeld := held != nil && held.CheckedOut && held.Base == proposal.Digest(onDisk)
	if r.has(entries, onDisk) {
		if isHeld && !r.has(r.former.Find(rel), onDisk) {
			return r.tookOldVersion(p, f, entries, onDisk)
		}
		if len(entries) == 1 {
			r.setStat(entries[0], p)
		}
	} else if isHeld && len(entries) == 0 {
		err = r.exclude(held, true)
	} else if isHeld && !entries[0].InConflict() && !entries[0].AssumedUnchanged() {
		entries[0].SetAssumedUnchanged(true)
		r.setStat(entries[0], p)
	}
	if isHeld && !f.announced {
		r.announce(f, p.dir < 0 && r.inRoots(p.path) || p.exists && held.Kind != history.Absent && held.Kind != onDisk.Kind)
	}
	return err
}

// announce tells git's user of a held file. One of another type or mode than the index says cannot be made to pass for it.
func (r *indexReview) announce(f *guardedFile, differsInKind bool) {
	const most = 10
	f.announced = true
	notice := r.heldNotice(f.proposal)
	if differsInKind {
		notice += ` Its type or mode differs, so git will take it for edited: to go to another commit, run "git reset COMMIT" first.`
	}
	if r.notices++; r.notices <= most {
		sayTo(r.call, notice)
	} else if r.notices == most+1 {
		sayTo(r.call, "the same goes for further files.")
	}
}

// tookOldVersion handles an index that has just gone over to the file on disk, though another version is held.
func (r *indexReview) tookOldVersion(p *place, f *guardedFile, entries []gitindex.Entry, onDisk history.Version) error {
	held := f.proposal
	switch {
	case r.is("stash"): // it has merged the stash into the working file, and is about to drop it
		err := r.detach(f)
		if err == nil {
			sayTo(r.call, r.heldNotice(f.proposal))
		}
		return err
	case r.is("reset", "restore", "read-tree"): // these take it from a commit, and may leave the working file alone
		return nil
	case r.isGit() && !r.is("add", "stage", "commit", "rm", "mv", "update-index"): // it found nothing to write or remove
		return r.withdraw(f, &guardedChange{})
	case held.HasConflicts():
		return &rules.Refusal{Path: p.path, Why: `has conflicts, which are held as a proposal. See "git show :2:FILE :3:FILE", write the resolved file, and add it`}
	case r.is("add", "stage") && len(entries) == 1 && held.Kind != history.Absent:
		// As after a conflict: git meant to add the version that is held.
		v := held.Version
		if entries[0].Object() != r.objectOf(onDisk) {
			v.Content = withoutCR(v.Content)
		}
		if err := r.writeBlob(held.Checkout.Common, v.Content); err != nil {
			return &rules.Refusal{Path: p.path, Why: "its proposal could not be added to git: " + err.Error()}
		}
		entries[0].SetObject(r.objectOf(v))
		entries[0].SetAssumedUnchanged(true)
		r.setStat(entries[0], p)
		return nil
	}
	return &rules.Refusal{Path: p.path, Why: `git would commit the file on disk, though a newer version is held as a proposal. ` +
		`Use "git add" on it first, or "git checkout COMMIT --" on it to choose a version`}
}

// has reports whether entries are exactly v, with or without git's conversion of line ends.
func (r *indexReview) has(entries []gitindex.Entry, v history.Version) bool {
	if v.Kind == history.Absent || len(entries) != 1 || entries[0].InConflict() {
		return v.Kind == history.Absent && len(entries) == 0
	}
	id := entries[0].Object().ID
	return id == r.format.BlobID(v.Content) || id == r.format.BlobID(withoutCR(v.Content))
}

func withoutCR(content []byte) []byte { return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")) }

func (r *indexReview) objectOf(v history.Version) gitobject.Entry {
	modes := map[history.Kind]gitobject.Mode{history.Executable: gitobject.Executable, history.Symlink: gitobject.Symlink}
	return gitobject.Entry{Mode: cmp.Or(modes[v.Kind], gitobject.File), ID: r.format.BlobID(v.Content)}
}

func (r *indexReview) setStat(e gitindex.Entry, p *place) {
	if r.edited = true; p.exists {
		st := &p.stat
		e.SetStat(gitindex.Stat{
			Changed: time.Unix(st.Ctim.Unix()), Modified: time.Unix(st.Mtim.Unix()),
			Device: uint32(st.Dev), Inode: uint32(st.Ino), UID: st.Uid, GID: st.Gid, Size: uint32(st.Size),
		})
	}
}

func (r *indexReview) writeBlob(common string, content []byte) error {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	fmt.Fprintf(w, "blob %d\x00%s", len(content), content)
	w.Close()
	id := string(r.format.BlobID(content))
	return r.rewrite(path.Join(common, "objects", id[:2], id[2:]), func([]byte) []byte { return packed.Bytes() })
}

// exclude has git ignore a file whose deletion is held, or stop doing so.
func (b *Broker) exclude(p *proposal.Proposal, on bool) error {
	return b.rewrite(p.ExcludeFile(), func(text []byte) []byte { return []byte(p.Exclude(string(text), on)) })
}

// rewrite edits one of git's files, as the sandbox itself could. It makes the file's folder if need be.
func (b *Broker) rewrite(abs string, edit func([]byte) []byte) error {
	var old []byte
	err := b.reach(abs, func(p *place) (err error) {
		if p.exists {
			old, err = p.read(proposal.MaxSize)
		}
		return err
	})
	if err != nil && err != unix.ENOENT {
		return err
	}
	content := edit(old)
	if bytes.Equal(content, old) {
		return nil
	}
	if err := cmp.Or(b.rules.Create(path.Dir(abs), fs.ModeDir), b.rules.Create(abs, 0)); err != nil {
		return err
	}
	_ = b.reach(path.Dir(abs), func(p *place) error { return unix.Mkdirat(p.dir, p.entry, 0o777) }) // it is mostly there
	return b.reach(abs, func(p *place) error {
		return p.install(creation{mode: 0o666, umask: ownUmask()}, 0, writing(content))
	})
}
