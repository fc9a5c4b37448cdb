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

// When git checks out a file that is held as a proposal, its index has the new version while the old
// one stays on disk. The next "git commit -a" would then revert a change that nobody touched. So the
// broker reviews each index that git writes, and marks the entry so that git treats the file as
// unchanged.
//
// None of this protects the host: a command that defeats it only spoils its own commits.

// indexLock is where git writes a new index.
const indexLock = "index.lock"

// placeholderTarget is the target of a link that takes a held file's place until git has written its
// index. Nothing can exist there.
const placeholderTarget = "/dev/null/held-by-cordon"

// isHiddenFromCheckout reports whether git is replacing the hidden file at s,
// as "git reset --hard" does. It is told that it has, so that it finishes.
func (b *Broker) isHiddenFromCheckout(c *notify.Call, s *resolvedPath) bool {
	return s.exists && kindOf(s.stat.Mode).IsRegular() && b.isSecret(s.path) &&
		b.rules != nil && writerOf(c).checksOut(b.rules.CheckoutAround(s.path))
}

// prepareForGit makes p look to git like the held version v.
func (p *dirEntry) prepareForGit(g *protectedChange, v history.Version) {
	// If these fail, git reports the file as changed or missing, and stops.
	if !p.exists && (v.Kind == history.Symlink || g.is("am", "apply")) { // git looks at those by name once it has written them
		_ = unix.Symlinkat(placeholderTarget, p.dir, p.name)
	}
	// Git reads a file that is no older than the index, whatever the entry says.
	if past := time.Now().Unix() - 2; p.exists && p.stat.Mtim.Sec > past {
		_ = unix.UtimesNanoAt(p.dir, p.name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: past}}, unix.AT_SYMLINK_NOFOLLOW)
	}
}

func (p *dirEntry) removePlaceholder() {
	if target, _ := readlink(p.dir, p.name); target == placeholderTarget && unix.Unlinkat(p.dir, p.name, 0) == nil {
		p.exists = false
	}
}

// closeIndex reviews the file that is being closed, if it is a new index. "git
// commit -a" closes it before it commits, and renames it only afterwards.
func (b *Broker) closeIndex(c *notify.Call) error {
	if len(b.protected) == 0 {
		return nil
	}
	abs, err := readlink(unix.AT_FDCWD, c.Proc(descriptor(c).start()))
	if err != nil || path.Base(abs) != indexLock || !b.inRoots(abs) {
		return nil
	}
	return b.withEntryAt(abs, func(p *dirEntry) error { return b.reviewIndex(c, p) })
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

func (b *Broker) reviewIndex(c *notify.Call, lock *dirEntry) error {
	gitDir := path.Dir(lock.path)
	var paths []string
	for abs, f := range b.protected {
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
	r := indexReview{Broker: b, writer: writerOf(c), call: c, format: proposal.Proposal{Checkout: b.protected[paths[0]].checkout}.Format()}
	data, err := lock.read(gitindex.MaxSize)
	if err == nil {
		r.index, err = gitindex.Parse(data, r.format)
	}
	if err != nil {
		return &rules.Refusal{Path: lock.path, Why: "cannot be kept in step with protected files: " + err.Error()}
	}
	r.former = &gitindex.Index{}
	_ = b.withEntryAt(gitDir+"/index", func(p *dirEntry) error { // a new checkout has none
		data, _ := p.read(gitindex.MaxSize)
		r.former, _ = gitindex.Parse(data, r.format)
		return nil
	})
	for _, abs := range paths {
		err := b.withEntryAt(abs, func(p *dirEntry) error { return r.review(p, b.protected[abs]) })
		if err == unix.ENOENT || err == unix.ENOTDIR { // its folder is gone
			err = r.review(&dirEntry{dir: -1, path: abs}, b.protected[abs])
		}
		if refusal, ok := err.(*rules.Refusal); ok {
			printToCaller(c, refusal.Error())
			return err
		}
	}
	if !r.edited {
		return nil
	}
	return lock.install(modeOf(&lock.stat), 0, writing(r.index.Bytes()))
}

// review corrects the index entry for one protected file.
func (r *indexReview) review(p *dirEntry, f *protectedFile) error {
	p.removePlaceholder()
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

// announce tells git's user about a held file. If its type or mode differs from the index's, git will
// see it as edited.
func (r *indexReview) announce(f *protectedFile, differsInKind bool) {
	const most = 10
	f.announced = true
	notice := r.heldNotice(f.proposal)
	if differsInKind {
		notice += ` Its type or mode differs, so git will take it for edited: to go to another commit, run "git reset COMMIT" first.`
	}
	if r.notices++; r.notices <= most {
		printToCaller(r.call, notice)
	} else if r.notices == most+1 {
		printToCaller(r.call, "the same goes for further files.")
	}
}

// tookOldVersion handles an index whose entry has just changed to the file on disk, though another
// version is held.
func (r *indexReview) tookOldVersion(p *dirEntry, f *protectedFile, entries []gitindex.Entry, onDisk history.Version) error {
	held := f.proposal
	switch {
	case r.is("stash"): // it has merged the stash into the working file, and is about to drop it
		err := r.detach(f)
		if err == nil {
			printToCaller(r.call, r.heldNotice(f.proposal))
		}
		return err
	case r.is("reset", "restore", "read-tree"): // these take it from a commit, and may leave the working file alone
		return nil
	case r.isGit() && !r.is("add", "stage", "commit", "rm", "mv", "update-index"): // it found nothing to write or remove
		return r.withdraw(f, &protectedChange{})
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

func (r *indexReview) setStat(e gitindex.Entry, p *dirEntry) {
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
	err := b.withEntryAt(abs, func(p *dirEntry) (err error) {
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
	_ = b.withEntryAt(path.Dir(abs), func(p *dirEntry) error { return unix.Mkdirat(p.dir, p.name, 0o777) }) // it usually exists
	return b.withEntryAt(abs, func(p *dirEntry) error {
		return p.install(fileMode{mode: 0o666, umask: ownUmask()}, 0, writing(content))
	})
}
