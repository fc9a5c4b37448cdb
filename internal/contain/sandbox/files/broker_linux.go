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
	roots     []tree // the workspace first
	direct    []tree
	// socketOf duplicates the socket in a call's first argument.
	socketOf func(*notify.Call) (*os.File, error)

	mu       sync.Mutex // held for each call, and guards the rest
	closed   bool
	rules    *rules.Rules // nil until the first change
	release  func() error // of proposals
	beside   tree         // the checkout's top, if that is above the workspace
	stores   []tree       // see LinkFrom
	view     view
	streams  []inode // open for writing inside, though nobody judged them
	turns    turns
	hasTurn  bool
	pins     int // how many paths the rules had pinned when the turn began
	screen   Screen
	screened map[string]*screenedFile
	caller   caller
	umasks   umasks
	links    hardLinks
	staged   []*stagedFile
	guarded  map[string]*guardedFile
	// proposed is how many bytes this run has put in proposals.
	proposed int
}

// A tree is a folder as the supervisor sees it, held open.
type tree struct {
	path string
	fd   int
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
	b := &Broker{refuse: c.OnRefuse, secret: c.Secret, history: c.History, proposals: c.Proposals, roots: []tree{workspace}, guarded: map[string]*guardedFile{}, screened: map[string]*screenedFile{}}
	b.masked = c.Masked
	b.socketOf = func(c *notify.Call) (*os.File, error) { return c.File(c.Int(0)) }
	if b.refuse == nil {
		b.refuse = func(string, string) {}
	}
	layout, err := rules.FindLayout(workspace.path)
	b.tell(err)
	b.config = rules.Config{
		Workspace: workspace.path, Layout: layout, ReadOnly: c.ReadOnly,
		Protected: c.Protected, Unprotected: c.Unprotected, Direct: c.Direct, Secret: b.isSecret, OnChange: b.wrote, Keep: c.Keep,
	}
	if err = b.openTrees(); err == nil && !c.ReadOnly {
		b.turns, err = openTurns(c.Lock, append(slices.Clip(b.roots), b.beside))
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
	if top := b.Checkout(); top != "" {
		b.beside, _ = openTree(top) // without it, git's changes there fail like any other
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
	return tree{resolved, fd}, nil
}

// Roots returns the trees that are written only through b: the workspace, and
// its repository's git folder if that lies outside.
func (b *Broker) Roots() []string {
	var paths []string
	for _, t := range b.roots {
		paths = append(paths, t.path)
	}
	return paths
}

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
	return append(b.rules.Report(), b.guardedChanges()...)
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
	if b.release != nil {
		err = b.release()
	}
	for _, f := range b.staged {
		unix.Close(f.fd)
	}
	b.view.close()
	b.turns.file.Close()
	b.caller.close()
	b.umasks.close()
	for _, t := range slices.Concat(b.roots, b.direct, b.stores, []tree{b.beside}) {
		if t.path != "" {
			err = errors.Join(err, unix.Close(t.fd))
		}
	}
	return err
}

// finish completes what the sandbox left under way when it ended.
func (b *Broker) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed && len(b.staged)+len(b.guarded) > 0 {
		b.tell(notify.Unprivileged(func() error {
			defer b.endTurn()
			b.settle()
			b.tidyGuarded()
			return nil
		}))
	}
}

// serially wraps a handler so that it runs alone, after all writes that are complete.
func (b *Broker) serially(handle func(*notify.Call) notify.Reply) func(*notify.Call) notify.Reply {
	return func(c *notify.Call) notify.Reply {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.closed {
			return notify.Errno(unix.EACCES)
		}
		defer b.endTurn()
		b.settle()
		return handle(c)
	}
}

// takeTurn comes before a place is reached in order to change it. It waits for
// other runs' brokers, and learns what they or the user have protected meanwhile.
func (b *Broker) takeTurn() error {
	if b.hasTurn {
		return nil
	}
	news, err := b.turns.take()
	if err != nil {
		return err
	}
	if b.hasTurn = true; b.rules == nil {
		b.begin()
	} else if news || b.rules.IsStale() {
		b.rules.Resurvey()
	}
	b.pins = b.rules.Pins()
	return nil
}

func (b *Broker) endTurn() {
	if !b.hasTurn {
		return
	}
	if b.rules.Pins() != b.pins {
		if err := b.turns.announce(); err != nil {
			b.tell(&rules.Refusal{Path: b.config.Workspace, Why: "other runs could not be told of a new protected path: " + err.Error()})
		}
	}
	b.hasTurn = false
	b.turns.release()
}

// begin learns how things stand before the first change.
func (b *Broker) begin() {
	b.rules = rules.New(b.config)
	if b.history == nil || b.config.ReadOnly {
		return
	}
	var earlier []proposal.Proposal
	var err error
	aside(func() {
		for _, l := range b.rules.Repositories() {
			b.history.Begin(l.Common)
		}
		if b.release, err = b.proposals.Use(); err == nil {
			earlier, err = b.proposals.List()
		}
	})
	if err != nil {
		b.tell(&rules.Refusal{Path: b.config.Workspace, Why: err.Error()})
	}
	for _, p := range earlier {
		if f := b.guarded[p.Path]; f != nil {
			f.written = &p
		} else {
			b.guarded[p.Path] = &guardedFile{checkout: p.Checkout, proposal: &p, announced: true}
		}
	}
}

// aside runs f on an ordinary thread. It is for the supervisor's own work, such
// as starting a program, which must not inherit the broker's blocked signals.
func aside(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

// tell reports err if it is a refusal, and gives the error that the caller gets.
func (b *Broker) tell(err error) error {
	if err == nil {
		return nil
	}
	if r, ok := errors.AsType[*rules.Refusal](err); ok {
		aside(func() { b.refuse(r.Path, r.Why) })
		return unix.EACCES
	}
	return err
}

func (b *Broker) result(err error) notify.Reply { return notify.Result(b.tell(err)) }

// change looks up a name and runs job on it, if it lies in the roots.
func (b *Broker) change(c *notify.Call, n name, job func(*place) error) notify.Reply {
	return b.withSight(c, n, func(s *sight) notify.Reply { return b.result(b.visit(s, job)) })
}

// withSight has answer decide a call whose name leads into the roots.
func (b *Broker) withSight(c *notify.Call, n name, answer func(*sight) notify.Reply) notify.Reply {
	s, err := b.look(c, n)
	if err != nil {
		return unsighted(err)
	}
	defer s.close()
	if !b.inRoots(s.path) && !b.isCheckedOutBeside(c, s.path) {
		return notify.Continue()
	}
	return answer(s)
}

// unsighted leaves it to the kernel to say what is wrong with a path, but for a
// last name that is too long: the kernel would first find the mount read-only.
func unsighted(err error) notify.Reply {
	if err == unix.ENAMETOOLONG {
		return notify.Result(err)
	}
	return notify.Continue()
}

// isCheckedOutBeside reports whether git is changing a file of the checkout that
// lies beside the workspace. The rules refuse that, but git must not stop half way.
func (b *Broker) isCheckedOutBeside(c *notify.Call, path string) bool {
	_, direct := treeOf(b.direct, path)
	return b.beside.has(path) && !direct && writerOf(c).checksOut(b.config.Layout)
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
