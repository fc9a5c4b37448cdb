package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/sandbox/files/rules"
	"github.com/cordon/cordon/internal/sandbox/notify"
)

// A Broker answers a sandbox's system calls that change files.
type Broker struct {
	config rules.Config
	refuse func(path, why string)
	roots  []tree // the workspace first
	direct []tree
	// socketOf duplicates the socket in a call's first argument.
	socketOf func(*notify.Call) (*os.File, error)
	private  sync.Map     // by mount ID, whether the mount is the sandbox's own
	staging  atomic.Int32 // how many staged files are on their way

	mu     sync.Mutex // held for each job, and guards the rest
	closed bool
	worker *worker // nil until the first job, like rules
	rules  *rules.Rules
	staged []*stagedFile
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
	b := &Broker{refuse: c.OnRefuse, roots: []tree{workspace}}
	b.socketOf = func(c *notify.Call) (*os.File, error) { return c.File(c.Int(0)) }
	if b.refuse == nil {
		b.refuse = func(string, string) {}
	}
	layout, err := rules.FindLayout(workspace.path)
	b.tell(err)
	b.config = rules.Config{
		Workspace: workspace.path, Layout: layout, ReadOnly: c.ReadOnly,
		Protected: c.Protected, Unprotected: c.Unprotected, Direct: c.Direct, Secret: c.Secret,
	}
	if err := b.openTrees(); err != nil {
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
	b.flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rules == nil {
		return nil
	}
	return b.rules.Report()
}

// Close releases b, which from then on refuses every change.
func (b *Broker) Close() error {
	b.flush()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	if b.worker != nil {
		b.worker.stop()
	}
	var errs []error
	for _, t := range slices.Concat(b.roots, b.direct) {
		errs = append(errs, unix.Close(t.fd))
	}
	return errors.Join(errs...)
}

// flush installs the staged files that are complete.
func (b *Broker) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.staged) > 0 && !b.closed {
		b.run(func() {})
	}
}

// do runs job on the confined thread, with no other job under way.
func (b *Broker) do(job func() error) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return unix.EACCES
	}
	if b.worker == nil {
		if b.worker, err = startWorker(b.roots); err != nil {
			return b.tell(&rules.Refusal{Path: b.config.Workspace, Why: "cannot confine the file broker: " + err.Error()})
		}
		b.worker.run(func() { b.rules = rules.New(b.config) })
	}
	b.run(func() { err = job() })
	return b.tell(err)
}

func (b *Broker) run(job func()) {
	var refusals []error
	b.worker.run(func() {
		refusals = b.settle()
		job()
	})
	for _, err := range refusals {
		b.tell(err)
	}
}

// tell reports err if it is a refusal, and gives the error that the caller gets.
func (b *Broker) tell(err error) error {
	if r, ok := errors.AsType[*rules.Refusal](err); ok {
		b.refuse(r.Path, r.Why)
		return unix.EACCES
	}
	return err
}

// change looks up a name and runs job on it, if it lies in the roots. Any other
// call goes back to the kernel, also to learn what is wrong with its path.
func (b *Broker) change(c *notify.Call, n name, job func(*place) error) notify.Reply {
	s, ok := b.sightInRoots(c, n)
	if !ok {
		return notify.Continue()
	}
	defer s.close()
	return notify.Result(b.at(s, job))
}

func (b *Broker) at(s *sight, job func(*place) error) error {
	return b.do(func() error { return b.visit(s, job) })
}

func (b *Broker) sightInRoots(c *notify.Call, n name) (*sight, bool) {
	s, err := look(c, n)
	if err != nil {
		return nil, false
	}
	if _, ok := b.rootOf(s.path); !ok {
		s.close()
		return nil, false
	}
	return s, true
}

func (b *Broker) rootOf(path string) (tree, bool) {
	for _, t := range b.roots {
		if safefile.Within(path, t.path) {
			return t, true
		}
	}
	return tree{}, false
}
