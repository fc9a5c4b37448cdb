package gitobject

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// MaxSize is the size of the largest object that is read.
const MaxSize = 16 << 20

var (
	// ErrMissing is the error for an object that is not there, as in a shallow or partial clone.
	ErrMissing = errors.New("no such git object")
	// ErrForged is the error for an object that is stored under another's id.
	ErrForged = errors.New("the git object does not match its id")
	// ErrTooLarge is the error for an object larger than MaxSize.
	ErrTooLarge = errors.New("the git object is too large")
)

// Options says how to run git.
type Options struct {
	// Git returns the path of a git that no contained command could have
	// changed, or "". It is called only when git is needed.
	Git func() string
	// Scratch is a folder that no contained command can write.
	Scratch string
	// Timeout bounds one request to git. The default is five seconds.
	Timeout time.Duration
}

// A Repository is safe for concurrent use. Its methods may start a process, so
// do not call them on a thread that is confined.
type Repository struct {
	options Options
	dir     string
	// Config returns the settings in the repository's own file, without includes.
	Config func() []gitconfig.Entry

	mu     sync.Mutex
	batch  *batch
	closed bool
}

// Open returns the repository whose objects and config are in commonDir, an
// absolute path. It does no I/O. The caller must close it.
func Open(commonDir string, o Options) *Repository {
	o.Timeout = cmp.Or(o.Timeout, 5*time.Second)
	return &Repository{options: o, dir: commonDir, Config: sync.OnceValue(func() []gitconfig.Entry {
		data, _ := safefile.Read(filepath.Join(commonDir, "config"), MaxSize)
		entries, _ := gitconfig.Parse(data)
		return entries
	})}
}

// Close ends git, if it was started.
func (r *Repository) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.stopBatch()
}

func (r *Repository) stopBatch() error {
	if r.batch == nil {
		return nil
	}
	b := r.batch
	r.batch = nil
	return b.stop()
}

func (r *Repository) extension(name string) (value string) {
	for _, e := range r.Config() {
		if e.Section == "extensions" && e.Subsection == "" && e.Name == name {
			value = e.Value
		}
	}
	return value
}

// Format returns the repository's hash function.
func (r *Repository) Format() Format {
	if Format(r.extension("objectformat")) == SHA256 {
		return SHA256
	}
	return SHA1
}

// Read returns the object that has this id.
func (r *Repository) Read(id ID) (Object, error) {
	if _, ok := ParseID(string(id)); !ok || id.Format() != r.Format() {
		return Object{}, fmt.Errorf("%w: %q", ErrMissing, id)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return Object{}, errors.New("the git repository is closed")
	}
	if r.batch == nil {
		b, err := r.startBatch()
		if err != nil {
			return Object{}, err
		}
		r.batch = b
	}
	o, err := r.batch.read(id, r.options.Timeout)
	switch {
	case errors.Is(err, ErrMissing):
	case err != nil:
		err = errors.Join(err, r.stopBatch()) // or the rest of this answer would be read as the next
	case id.Format().Sum(o) != id:
		err = ErrForged
	default:
		return o, nil
	}
	return Object{}, fmt.Errorf("%s: %w", id, err)
}

func (r *Repository) readAs(kind string, id ID) ([]byte, error) {
	o, err := r.Read(id)
	if err == nil && o.Type != kind {
		return nil, fmt.Errorf("%w: %s is no %s", ErrMalformed, id, kind)
	}
	return o.Content, err
}

// Commit reads a commit.
func (r *Repository) Commit(id ID) (Commit, error) {
	content, err := r.readAs("commit", id)
	if err != nil {
		return Commit{}, err
	}
	return ParseCommit(content)
}

// Tree reads a tree's content, for FindEntry.
func (r *Repository) Tree(id ID) ([]byte, error) { return r.readAs("tree", id) }

// Lookup returns what a tree holds at a slash-separated path, or the zero Entry.
func (r *Repository) Lookup(tree ID, path string) (Entry, error) { return Lookup(r.Tree, tree, path) }

// Lookup is Repository.Lookup for a caller that keeps the trees that it has read.
func Lookup(readTree func(ID) ([]byte, error), tree ID, path string) (Entry, error) {
	entry := Entry{Folder, tree}
	for name := range strings.SplitSeq(path, "/") {
		if entry.Mode != Folder {
			return Entry{}, nil
		}
		content, err := readTree(entry.ID)
		if err != nil {
			return Entry{}, err
		}
		if entry, err = tree.Format().FindEntry(content, name); err != nil {
			return Entry{}, err
		}
	}
	return entry, nil
}
