package undo

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func parseDigest(text string) (digest, bool) {
	b, err := hex.DecodeString(text)
	if err != nil || len(b) != sha256.Size {
		return digest{}, false
	}
	return digest(b), true
}

// maxPacked is the size beyond which an object is cut into chunks.
const maxPacked = 1 << 20

// objects stores content by its digest, and knows nothing of workspaces:
//
//	packs/NAME       see pack
//	clones/DIGEST    a whole file that shares its blocks with the original
//	objects/DIGEST   a whole file, as the first release stored them
//	tmp/             what is being written
//
// What was put is stored only once seal has returned. Several goroutines may
// put at once, or read at once.
type objects struct {
	dir   string
	added atomic.Int64 // bytes written since opening

	mu      sync.Mutex
	loose   map[digest]string // the folder of each whole file
	packed  map[digest]packed
	packs   []*pack
	filling *pack
	durable bool // packs are flushed as they are sealed
}

// openObjects needs dir to be locked.
func openObjects(dir string) (*objects, error) {
	o := &objects{dir: dir, loose: map[digest]string{}}
	var failed error
	list := func(name string) []fs.DirEntry {
		files, err := os.ReadDir(o.path(name))
		if errors.Is(err, fs.ErrNotExist) && (name == "tmp" || name == "packs") {
			err = os.Mkdir(o.path(name), 0o700)
		}
		failed = cmp.Or(failed, ignoreMissing(err))
		return files
	}
	for _, file := range list("tmp") {
		os.Remove(o.path("tmp", file.Name()))
	}
	for _, folder := range []string{"objects", "clones"} {
		for _, file := range list(folder) {
			if d, ok := parseDigest(file.Name()); ok {
				o.loose[d] = folder
			} else {
				os.Remove(o.path(folder, file.Name()))
			}
		}
	}
	count := 0
	for _, file := range list("packs") {
		switch p, err := openPack(o.path("packs", file.Name())); {
		case err == nil:
			o.packs, count = append(o.packs, p), count+p.count()
		case errors.Is(err, errDamagedPack): // cut short by a crash
			os.Remove(o.path("packs", file.Name()))
		default:
			failed = err
		}
	}
	if failed != nil {
		o.close()
		return nil, failed
	}
	o.packed = make(map[digest]packed, count)
	for _, p := range o.packs {
		o.index(p)
	}
	return o, nil
}

func (o *objects) path(names ...string) string { return filepath.Join(o.dir, filepath.Join(names...)) }

func (o *objects) index(p *pack) {
	for n := range p.count() {
		if object := (packed{p, n}); object.usable() {
			o.packed[object.digest()] = object
		}
	}
}

func (o *objects) close() {
	for _, p := range o.packs {
		p.file.Close()
	}
	o.abandon()
}

// abandon forgets what has not been sealed.
func (o *objects) abandon() {
	if p := o.filling; p != nil {
		for n := range p.count() {
			delete(o.packed, packed{p, n}.digest())
		}
		p.file.Close()
		os.Remove(p.path)
		o.filling = nil
	}
}

// has reports whether an object of this size is there, with all its chunks.
func (o *objects) has(d digest, size int64) bool {
	parts, err := o.parts(d)
	o.mu.Lock()
	defer o.mu.Unlock()
	return err == nil && !slices.ContainsFunc(parts, func(part digest) bool {
		_, ok := o.packed[part]
		return !ok && (part != d || !o.hasLoose(d, size))
	})
}

func (o *objects) hasLoose(d digest, size int64) bool {
	if o.loose[d] == "" {
		return false
	}
	info, err := os.Lstat(o.file(d))
	return err == nil && info.Size() == size
}

// file returns the file that holds an object.
func (o *objects) file(d digest) string {
	if object, ok := o.packed[d]; ok {
		return object.pack.path
	}
	return o.path(cmp.Or(o.loose[d], "objects"), d.String())
}

func (o *objects) packedSize() (size int64) {
	for _, p := range o.packs {
		size += p.size
	}
	return size
}

var buffers = sync.Pool{New: func() any { return new([maxPacked]byte) }}

// put stores the first size bytes of r, or as many as there are.
func (o *objects) put(r io.ReaderAt, size int64) (digest, error) {
	if size > maxPacked {
		return o.putChunks(r, size)
	}
	buffer := buffers.Get().(*[maxPacked]byte)
	defer buffers.Put(buffer)
	n, err := r.ReadAt(buffer[:size], 0)
	if err != nil && err != io.EOF {
		return digest{}, err
	}
	return o.putBytes(buffer[:n])
}

func (o *objects) putBytes(data []byte) (digest, error) {
	d := digest(sha256.Sum256(data))
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, ok := o.packed[d]; ok { // a loose copy does not count, since it cannot serve as a chunk
		return d, nil
	}
	o.added.Add(int64(len(data)))
	return d, o.pack(d, data, encodingPlain)
}

func (o *objects) pack(d digest, data []byte, encoding byte) (err error) {
	if o.filling == nil {
		if o.filling, err = createPack(o.path("tmp")); err != nil {
			return err
		}
	}
	object, err := o.filling.add(d, data, encoding)
	if err != nil {
		return err
	}
	if o.packed[d] = object; o.filling.size >= maxPack {
		return o.seal()
	}
	return nil
}

func (o *objects) seal() error {
	p := o.filling
	if p == nil {
		return nil
	} else if err := p.seal(o.path("packs"), o.durable); err != nil {
		return err
	}
	o.packs, o.filling = append(o.packs, p), nil
	o.index(p)
	return nil
}

// putClone stores f by a reflink, if the file system has them.
func (o *objects) putClone(f *os.File) (d digest, ok bool) {
	clone, err := os.CreateTemp(o.path("tmp"), "")
	if err != nil {
		return d, false
	}
	defer os.Remove(clone.Name())
	if err = reflink(clone, f); err == nil {
		d, _, err = hashCopy(io.Discard, io.NewSectionReader(clone, 0, math.MaxInt64))
	}
	if cmp.Or(err, clone.Close(), os.MkdirAll(o.path("clones"), 0o700)) != nil || os.Rename(clone.Name(), o.path("clones", d.String())) != nil {
		return d, false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.loose[d] = "clones"
	return d, true
}

// write replaces a file atomically, and syncs it if durable.
func (o *objects) write(name string, data []byte, durable bool) error {
	f, err := os.CreateTemp(o.path("tmp"), "")
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && durable {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		os.Remove(f.Name())
	} else if durable {
		err = flush([]string{filepath.Dir(name)})
	}
	return err
}

// flush seals the current pack, and syncs the given objects and files.
func (o *objects) flush(objects []digest, files ...string) error {
	if err := o.seal(); err != nil {
		return err
	}
	files = append(files, o.dir)
	for _, d := range objects {
		parts, err := o.parts(d)
		if err != nil {
			return err
		}
		for _, part := range append(parts, d) {
			files = append(files, o.file(part), filepath.Dir(o.file(part)))
		}
	}
	return flush(sortedSet(files))
}

func hashCopy(w io.Writer, r io.Reader) (d digest, n int64, err error) {
	buffer := buffers.Get().(*[maxPacked]byte)
	defer buffers.Put(buffer)
	h := sha256.New()
	n, err = io.CopyBuffer(io.MultiWriter(w, h), struct{ io.Reader }{r}, buffer[:64<<10])
	return digest(h.Sum(nil)), n, err
}

// open returns an object unchecked. The caller must call done.
func (o *objects) open(d digest) (r io.Reader, done func() error, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	object, ok := o.packed[d]
	if !ok {
		f, err := os.Open(o.file(d))
		return f, f.Close, err
	}
	if object.pack.buffer != nil {
		err = object.pack.buffer.Flush()
	}
	return io.NewSectionReader(object.pack.file, object.offset(), object.size()), func() error { return nil }, err
}

// extract writes an object to w, and fails if it is not what was stored.
func (o *objects) extract(w io.Writer, d digest) error {
	parts, err := o.parts(d)
	if err != nil {
		return err
	} else if len(parts) == 1 && parts[0] == d {
		return o.extractPart(w, d)
	}
	whole := sha256.New()
	for _, part := range parts {
		if err := o.extractPart(io.MultiWriter(w, whole), part); err != nil {
			return err
		}
	}
	return o.verify(d, digest(whole.Sum(nil)))
}

func (o *objects) extractPart(w io.Writer, d digest) error {
	r, done, err := o.open(d)
	if err != nil {
		return err
	}
	got, _, err := hashCopy(w, r)
	if done(); err != nil {
		return err
	}
	return o.verify(d, got)
}

func (o *objects) verify(d, got digest) error {
	if got == d {
		return nil
	}
	return &fs.PathError{Op: "read", Path: o.discard(d), Err: errors.New("damaged")}
}

// discard forgets a damaged object, so that it no longer counts as a copy, and returns where it was.
func (o *objects) discard(d digest) (file string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	file = o.file(d)
	if object, ok := o.packed[d]; ok {
		object.markDamaged()
		delete(o.packed, d)
	} else {
		os.Remove(file)
	}
	return file
}

func (o *objects) read(d digest) ([]byte, error) {
	var b bytes.Buffer
	err := o.extract(&b, d)
	return b.Bytes(), err
}

// keepOnly drops all objects except these and their chunks. A pack is rewritten only if a quarter of
// it is unused, or if it is one of the small ones that each snapshot leaves.
func (o *objects) keepOnly(needed map[digest]bool) (err error) {
	o.abandon()
	o.durable = true // these may be the only copies of what an undo removed
	defer func() {
		if o.durable = false; err != nil { // what was being moved is still in its old pack
			o.abandon()
			for _, p := range o.packs {
				o.index(p)
			}
		}
	}()
	for d, object := range o.packed {
		if !needed[d] || object.encoding() != encodingChunks {
			continue
		}
		parts, err := o.parts(d)
		if err != nil {
			return err
		}
		for _, part := range parts {
			needed[part] = true
		}
	}
	for d, folder := range o.loose {
		if !needed[d] {
			os.Remove(o.path(folder, d.String()))
			delete(o.loose, d)
		}
	}
	live, size := map[*pack][]packed{}, map[*pack]int64{}
	for d, object := range o.packed {
		if needed[d] {
			live[object.pack], size[object.pack] = append(live[object.pack], object), size[object.pack]+object.size()
		} else {
			delete(o.packed, d)
		}
	}
	var emptied []*pack
	// The emptiest first, since they free space and need none.
	for _, p := range slices.SortedFunc(slices.Values(o.packs), func(a, b *pack) int { return cmp.Compare(size[a], size[b]) }) {
		if len(live[p]) == 0 {
			o.remove(p)
			continue
		} else if size[p] > maxPacked && size[p] > p.size*3/4 {
			continue
		}
		if err := o.move(live[p]); err != nil {
			return err
		}
		if emptied = append(emptied, p); p.size > maxPack/2 {
			if err := o.retire(emptied); err != nil {
				return err
			}
			emptied = nil
		}
	}
	return o.retire(emptied)
}

// move copies objects into the pack that is being filled.
func (o *objects) move(objects []packed) error {
	slices.SortFunc(objects, func(a, b packed) int { return cmp.Compare(a.offset(), b.offset()) })
	for _, object := range objects {
		data, err := object.read()
		if err != nil {
			return err
		}
		if err := o.pack(object.digest(), data, object.encoding()); err != nil {
			return err
		}
	}
	return nil
}

// retire removes packs whose objects have been moved, once those are on disk.
func (o *objects) retire(packs []*pack) error {
	if err := o.seal(); err != nil || len(packs) == 0 {
		return err
	}
	if err := flush([]string{o.path("packs")}); err != nil {
		return err
	}
	for _, p := range packs {
		o.remove(p)
	}
	return nil
}

func (o *objects) remove(p *pack) {
	p.file.Close()
	os.Remove(p.path)
	o.packs = slices.DeleteFunc(o.packs, func(other *pack) bool { return other == p })
}
