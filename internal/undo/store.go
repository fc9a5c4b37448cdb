package undo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// store holds one workspace's points, and is locked while it is open:
//
//	points/ID        a record
//	objects/DIGEST   a file's content, or a tree
//
// Snapshots are not synced to disk. Instead every copy is checked against its
// digest before anything depends on it.
type store struct {
	stateDir, workspace, dir string
	limits                   limits
	lock                     *flock.Flock
	ids                      []int // ascending
	added                    int64 // bytes written since opening
	last                     record
}

// record is a point as stored.
type record struct {
	Point
	Files, Git string // the digests of the trees
	Repository gitFolder
	Boot       string
	Stored     int64 // about how much the store held with this point

	saved time.Time // by the clock of the file system
}

func storeDir(stateDir, workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(stateDir, "undo", hex.EncodeToString(sum[:16]))
}

func makeStore(stateDir, workspace string) (s *store, err error) {
	s = &store{}
	if s.workspace, err = resolve(workspace); err != nil {
		return nil, err
	}
	s.dir = storeDir(stateDir, s.workspace)
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	s.stateDir, err = resolve(stateDir)
	return s, err
}

func openStore(stateDir, workspace string, limits limits) (*store, error) {
	s, err := makeStore(stateDir, workspace)
	if err != nil {
		return nil, err
	}
	s.limits, s.lock = limits, flock.New(filepath.Join(s.dir, "lock"))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	if _, err := s.lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", s.lock.Path(), err)
	}
	s.ids = pointIDs(s.dir)
	for _, name := range []string{"points", "objects"} {
		if err := os.MkdirAll(filepath.Join(s.dir, name), 0o700); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *store) close() { s.lock.Close() }

// Hold marks a run as going on in workspace until release is called. Restore
// refuses to start meanwhile. Any number of runs can hold a workspace.
func Hold(stateDir, workspace string) (release func(), err error) {
	s, err := makeStore(stateDir, workspace)
	if err != nil {
		return nil, err
	}
	runs := s.runs()
	return func() { runs.Close() }, runs.RLock()
}

func (s *store) runs() *flock.Flock { return flock.New(filepath.Join(s.dir, "runs")) }

func pointIDs(dir string) (ids []int) {
	names, _ := os.ReadDir(filepath.Join(dir, "points"))
	for _, name := range names {
		if id, err := strconv.Atoi(name.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (s *store) pointFile(id int) string { return filepath.Join(s.dir, "points", strconv.Itoa(id)) }
func (s *store) objectFile(d digest) string {
	return filepath.Join(s.dir, "objects", d.String())
}

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func (s *store) record(id int) (r record, err error) {
	info, err := os.Stat(s.pointFile(id))
	if err != nil {
		return r, err
	}
	data, err := os.ReadFile(s.pointFile(id))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	r.saved = info.ModTime()
	return r, err
}

func (s *store) load(id int) (st *state, err error) {
	st = &state{}
	if st.record, err = s.record(id); err == nil {
		st.files, err = s.tree(st.Files)
	}
	if err == nil && st.Git != "" {
		st.git, err = s.tree(st.Git)
	}
	if err != nil {
		return nil, fmt.Errorf("read point %d: %w", id, err)
	}
	return st, nil
}

func (s *store) tree(name string) (*tree, error) {
	var d digest
	if n, err := hex.Decode(d[:], []byte(name[:min(len(name), 2*len(d))])); err != nil || n != len(d) {
		return nil, errors.New("the record is damaged")
	}
	data, err := s.read(d)
	if err != nil {
		return nil, err
	}
	return decodeTree(data)
}

// newest returns the latest point that can be read, or an empty state.
func (s *store) newest() *state {
	for _, id := range slices.Backward(s.ids) {
		if st, err := s.load(id); err == nil {
			s.last = st.record
			return st
		}
	}
	return &state{}
}

// add stores st as a new point.
func (s *store) add(st *state) error {
	for i, t := range st.trees() {
		d, err := s.putBytes(t.encode())
		if err != nil {
			return err
		}
		*[]*string{&st.Files, &st.Git}[i] = d.String()
	}
	st.ID, st.Stored = 1, s.last.Stored+s.added
	if len(s.ids) > 0 {
		st.ID = s.ids[len(s.ids)-1] + 1
	}
	if err := s.writeRecord(st.record); err != nil {
		return err
	}
	s.ids = append(s.ids, st.ID)
	// Runs that change nothing would otherwise push out the points that matter.
	if last := s.last; last.Files == st.Files && last.Git == st.Git && !last.BeforeUndo && !st.BeforeUndo {
		s.drop(last.ID)
	}
	return nil
}

func (s *store) writeRecord(r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.write(func(w io.Writer) (string, error) {
		_, err := w.Write(data)
		return s.pointFile(r.ID), err
	})
}

func (s *store) drop(id int) {
	os.Remove(s.pointFile(id))
	s.ids = slices.DeleteFunc(s.ids, func(other int) bool { return other == id })
}

// write makes a file appear whole, under the name that fill returns.
func (s *store) write(fill func(io.Writer) (name string, err error)) error {
	f, err := os.OpenFile(filepath.Join(s.dir, "objects", "new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	name, err := fill(f)
	if err := errors.Join(err, f.Close()); err != nil {
		os.Remove(f.Name())
		return err
	}
	return os.Rename(f.Name(), name)
}

func (s *store) has(d digest, size int64) bool {
	info, err := os.Lstat(s.objectFile(d))
	return err == nil && info.Size() == size
}

// put stores the first size bytes of a file.
func (s *store) put(f *os.File, size int64) (digest, error) {
	d, n, err := hashCopy(io.Discard, io.NewSectionReader(f, 0, size))
	if err != nil || s.has(d, n) {
		return d, err
	}
	return s.copy(io.NewSectionReader(f, 0, size))
}

func (s *store) putBytes(data []byte) (digest, error) {
	if d := sha256.Sum256(data); s.has(d, int64(len(data))) {
		return d, nil
	}
	return s.copy(bytes.NewReader(data))
}

// copy stores all of r, and replaces any copy that is there.
func (s *store) copy(r io.Reader) (d digest, err error) {
	err = s.write(func(w io.Writer) (name string, err error) {
		var n int64
		d, n, err = hashCopy(w, r)
		s.added += n
		return s.objectFile(d), err
	})
	return d, err
}

func hashCopy(w io.Writer, r io.Reader) (d digest, n int64, err error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	h := sha256.New()
	n, err = io.CopyBuffer(io.MultiWriter(w, h), struct{ io.Reader }{r}, buffer[:])
	return digest(h.Sum(nil)), n, err
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// extract writes an object to w, and fails if it is not what was stored.
func (s *store) extract(w io.Writer, d digest) error {
	f, err := os.Open(s.objectFile(d))
	if err != nil {
		return err
	}
	defer f.Close()
	got, _, err := hashCopy(w, f)
	if err == nil && got != d {
		os.Remove(f.Name()) // or it would pass for a copy again
		return &fs.PathError{Op: "read", Path: f.Name(), Err: errors.New("damaged")}
	}
	return err
}

func (s *store) read(d digest) ([]byte, error) {
	var b bytes.Buffer
	err := s.extract(&b, d)
	return b.Bytes(), err
}

// text returns the content of a small file, or nothing.
func (s *store) text(e *entry) string {
	if !e.hasContent() || e.stamp.size > 64<<20 {
		return ""
	}
	data, err := s.read(e.content)
	if err != nil {
		return ""
	}
	return string(data)
}
