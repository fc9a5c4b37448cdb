package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/history"
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A Broker answers a sandbox's system calls that change files.
type Broker struct {
	config    rules.Config
	masked    func(path string) MaskedConfig
	refuse    func(path, why string)
	secret    func(path string) bool
	history   *history.History
	proposals proposal.Store
	roots     []tree   // the workspace first, and last those that Grant added
	rootPaths []string // without the latter
	direct    []tree
	// socketOf duplicates the socket in a call's first argument.
	socketOf func(*notify.Call) (*os.File, error)

	mu                       sync.Mutex // held for each call, and guards the rest
	closed                   bool
	rules                    *rules.Rules // nil until the first change
	releaseProposals         func() error // nil unless refused changes can become proposals
	outerCheckout            tree         // the checkout's top, if that is above the workspace
	granted                  []tree       // see Grant
	trapsReads, trapsListing bool         // see ExpectGrants
	stores                   []tree       // see LinkFrom
	view                     view
	streams                  []inode // inherited standard streams, whose opens the rules never checked
	treeLock                 treeLock
	locked                   bool
	protectedCount           int // the rules' ProtectedCount when the lock was taken
	filter                   SecretFilter
	readable                 map[string]*readableFile
	pidfds                   pidfdCache
	umasks                   umasks
	links                    hardLinks
	staged                   []*stagedFile
	protected                map[string]*protectedFile
	// proposed is how many bytes this run has put in proposals.
	proposed int
}

// A tree is a folder as the supervisor sees it, held open.
type tree struct {
	path string
	fd   int
	// parent is set if fd is the folder above path, which may then be a file.
	parent string
}

// New returns a Broker for c. It puts off all slow work until the first change.
func New(c Config) (*Broker, error) {
	for _, p := range slices.Concat([]string{c.Workspace}, c.Protected, c.Unprotected, c.Direct) {
		if !filepath.IsAbs(p) {
			return nil, fmt.Errorf("file broker: %q is not an absolute path", p)
		}
	}
	workspace, err := openTree(c.Workspace)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		refuse: c.OnRefuse, secret: c.Secret, masked: c.Masked, history: c.History, proposals: c.Proposals,
		roots: []tree{workspace}, protected: map[string]*protectedFile{}, readable: map[string]*readableFile{},
	}
	b.socketOf = func(c *notify.Call) (*os.File, error) { return c.File(c.Int(0)) }
	if b.refuse == nil {
		b.refuse = func(string, string) {}
	}
	layout, err := rules.FindLayout(workspace.path)
	b.reportRefusal(err)
	b.config = rules.Config{
		Workspace: workspace.path, Layout: layout, ReadOnly: c.ReadOnly,
		Protected: c.Protected, Unprotected: c.Unprotected, Direct: c.Direct, Secret: b.isSecret, OnChange: b.wrote, Keep: c.Keep,
	}
	if err = b.openTrees(); err == nil && !c.ReadOnly {
		b.treeLock, err = openTreeLock(c.Lock, append(slices.Clip(b.roots), b.outerCheckout))
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) openTrees() error {
	if b.config.Workspace == "/" {
		return errors.New("file broker: the workspace cannot be /")
	}
	if common := b.config.Common; common != "" && !safefile.Within(common, b.config.Workspace) {
		t, err := openTree(common)
		if err != nil {
			return err
		}
		b.roots = append(b.roots, t)
	}
	for _, t := range b.roots {
		b.rootPaths = append(b.rootPaths, t.path)
	}
	if top := b.Checkout(); top != "" {
		b.outerCheckout, _ = openTree(top) // if this fails, git's changes there are refused like any other
	}
	for _, p := range b.config.Direct {
		t, err := openTree(p)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return err
		}
		b.direct = append(b.direct, t)
		for _, root := range b.roots {
			if safefile.Within(root.path, t.path) || safefile.Within(t.path, root.path) {
				return fmt.Errorf("file broker: %s would be written directly, so nothing could be protected where it overlaps %s", p, root.path)
			}
		}
	}
	return nil
}

func openTree(path string) (tree, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return tree{}, fmt.Errorf("file broker: %s: %w", path, err)
	}
	resolved, err := pathOf(fd)
	if err != nil {
		unix.Close(fd)
		return tree{}, fmt.Errorf("file broker: finding %s in /proc: %w", path, err)
	}
	return tree{path: resolved, fd: fd}, nil
}

// Roots returns the trees that are written only through b: the workspace, and
// its repository's git folder if that lies outside.
func (b *Broker) Roots() []string { return slices.Clone(b.rootPaths) }

// Checkout returns the top of the checkout if the workspace is a folder inside
// one, or "". Unless the sandbox can read it, git takes the files beside the
// workspace for deleted, and "git add -A" stages that.
func (b *Broker) Checkout() string {
	if b.config.Top == b.config.Workspace {
		return ""
	}
	return b.config.Top
}

// BorrowSockets sets how b gets a duplicate of the socket in a call's first
// argument, where pidfd_getfd is refused. Call it before serving the traps.
func (b *Broker) BorrowSockets(f func(*notify.Call) (*os.File, error)) { b.socketOf = f }

// Report lists the changes that may run outside the sandbox. It works after Close too.
func (b *Broker) Report() []Change {
	b.finish()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rules == nil {
		return nil
	}
	if b.rules.IsStale() {
		b.rules.Resurvey()
	}
	return append(b.rules.Report(), b.removedProtected()...)
}

// Written lists the files that were made, written or moved, outside git's folders and installed packages.
func (b *Broker) Written() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rules == nil {
		return nil
	}
	return b.rules.Written()
}

// Close releases b, which from then on refuses every change.
func (b *Broker) Close() (err error) {
	b.finish()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	if b.releaseProposals != nil {
		err = b.releaseProposals()
	}
	for _, f := range b.staged {
		unix.Close(f.fd)
	}
	b.dropGranted()
	b.view.close()
	b.treeLock.file.Close()
	b.pidfds.close()
	b.umasks.close()
	for _, t := range slices.Concat(b.roots, b.direct, b.stores, []tree{b.outerCheckout}) {
		if t.path != "" {
			err = errors.Join(err, unix.Close(t.fd))
		}
	}
	return err
}

// finish commits the writes that were still open when the sandbox ended.
func (b *Broker) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed && len(b.staged)+len(b.protected) > 0 {
		b.reportRefusal(notify.Unprivileged(func() error {
			defer b.unlock()
			b.commitFinished()
			b.cleanUpProtected()
			return nil
		}))
	}
}

// serially wraps a handler so that it runs alone, after finished staged files have been committed.
func (b *Broker) serially(handle func(*notify.Call) notify.Reply) func(*notify.Call) notify.Reply {
	return func(c *notify.Call) notify.Reply {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.closed {
			return notify.Errno(unix.EACCES)
		}
		defer b.unlock()
		b.commitFinished()
		return handle(c)
	}
}

// lock must come before any entry is opened for a change. It waits for other runs' brokers, and picks
// up what they or the user have protected meanwhile.
func (b *Broker) lock() error {
	if b.locked {
		return nil
	}
	changed, err := b.treeLock.acquire()
	if err != nil {
		return err
	}
	if b.locked = true; b.rules == nil {
		b.begin()
	} else if changed || b.rules.IsStale() {
		b.rules.Resurvey()
	}
	b.protectedCount = b.rules.ProtectedCount()
	return nil
}

func (b *Broker) unlock() {
	if !b.locked {
		return
	}
	if b.rules.ProtectedCount() != b.protectedCount {
		if err := b.treeLock.announce(); err != nil {
			b.reportRefusal(&rules.Refusal{Path: b.config.Workspace, Why: "other runs could not be told of a new protected path: " + err.Error()})
		}
	}
	b.locked = false
	b.treeLock.release()
}

// begin surveys the workspace and loads earlier proposals, before the first change.
func (b *Broker) begin() {
	b.rules = rules.New(b.config)
	if b.history == nil || b.config.ReadOnly {
		return
	}
	var earlier []proposal.Proposal
	var err error
	onNormalThread(func() {
		for _, l := range b.rules.Repositories() {
			b.history.Begin(l.Common)
		}
		if b.releaseProposals, err = b.proposals.Use(); err == nil {
			earlier, err = b.proposals.List()
		}
	})
	if err != nil {
		b.reportRefusal(&rules.Refusal{Path: b.config.Workspace, Why: err.Error()})
	}
	for _, p := range earlier {
		if f := b.protected[p.Path]; f != nil {
			f.shadowed = &p
		} else {
			b.protected[p.Path] = &protectedFile{checkout: p.Checkout, proposal: &p, announced: true}
		}
	}
}

// onNormalThread runs f off the broker's thread. It is for the supervisor's own work, such as starting
// a program, which must not inherit that thread's blocked signals.
func onNormalThread(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

// reportRefusal reports err if it is a refusal, and returns the error that the caller gets.
func (b *Broker) reportRefusal(err error) error {
	if r, ok := errors.AsType[*rules.Refusal](err); ok {
		onNormalThread(func() { b.refuse(r.Path, r.Why) })
		return unix.EACCES
	}
	return err
}

func (b *Broker) result(err error) notify.Reply { return notify.Result(b.reportRefusal(err)) }

// change resolves a path and runs job on its entry, if that lies in the roots.
func (b *Broker) change(c *notify.Call, n pathArg, job func(*dirEntry) error) notify.Reply {
	return b.withResolved(c, n, func(s *resolvedPath) notify.Reply { return b.result(b.withEntry(s, job)) })
}

// withResolved calls answer if the path leads into the roots, and otherwise passes the call on.
func (b *Broker) withResolved(c *notify.Call, n pathArg, answer func(*resolvedPath) notify.Reply) notify.Reply {
	s, err := b.resolve(c, n)
	if err != nil {
		return unresolved(err)
	}
	defer s.close()
	if !b.inRoots(s.path) && !b.isCheckedOutBeside(c, s.path) {
		return notify.Continue()
	}
	return answer(s)
}

// unresolved lets the kernel say what is wrong with a path. The exception is a last name that is too
// long, for which the kernel would first find the mount read-only.
func unresolved(err error) notify.Reply {
	if err == unix.ENAMETOOLONG {
		return notify.Result(err)
	}
	return notify.Continue()
}

// isCheckedOutBeside reports whether git is changing a file of the checkout that
// lies beside the workspace. The rules refuse that, but git must not stop half way.
func (b *Broker) isCheckedOutBeside(c *notify.Call, path string) bool {
	_, direct := treeOf(b.direct, path)
	return b.outerCheckout.has(path) && !direct && writerOf(c).checksOut(b.config.Layout)
}

func (b *Broker) inRoots(path string) bool {
	_, ok := treeOf(b.roots, path)
	return ok
}

func treeOf(trees []tree, path string) (tree, bool) {
	for _, t := range trees {
		if t.has(path) {
			return t, true
		}
	}
	return tree{}, false
}

// has reports whether a clean path is t's or lies below it.
func (t tree) has(path string) bool {
	rest, ok := strings.CutPrefix(path, t.path)
	return ok && t.path != "" && (rest == "" || rest[0] == '/')
}
