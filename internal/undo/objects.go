package undo

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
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

// maxPacked is the size beyond which an object gets a file of its own.
const maxPacked = 1 << 20

// objects stores content by its digest, and knows nothing of workspaces:
//
//	objects/DIGEST   one object, which may be of any size
//	packs/NAME       see pack
//	tmp/             what is being written
//
// What was put is stored only once seal has returned. Several goroutines may
// put at once, or read at once.
type objects struct {
	dir   string
	added atomic.Int64 // bytes written since opening

	mu      sync.Mutex
	loose   map[digest]bool
	packed  map[digest]packed
	packs   []*pack
	filling *pack
	durable bool // packs are flushed as they are sealed
}

// openObjects needs dir to be locked.
func openObjects(dir string) (*objects, error) {
	o := &objects{dir: dir, loose: map[digest]bool{}}
	var failed error
	list := func(name string) []fs.DirEntry {
		files, err := os.ReadDir(o.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			err = os.Mkdir(o.path(name), 0o700)
		}
		failed = cmp.Or(failed, err)
		return files
	}
	for _, file := range list("tmp") {
		os.Remove(o.path("tmp", file.Name()))
	}
	for _, file := range list("objects") {
		if d, ok := parseDigest(file.Name()); ok {
			o.loose[d] = true
		} else {
			os.Remove(o.path("objects", file.Name()))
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

func (o *objects) has(d digest, size int64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.hasLocked(d, size)
}

func (o *objects) hasLocked(d digest, size int64) bool {
	if _, ok := o.packed[d]; ok || !o.loose[d] {
		return ok
	}
	info, err := os.Lstat(o.path("objects", d.String()))
	return err == nil && info.Size() == size
}

// file returns the file that holds an object.
func (o *objects) file(d digest) string {
	if object, ok := o.packed[d]; ok {
		return object.pack.path
	}
	return o.path("objects", d.String())
}

var buffers = sync.Pool{New: func() any { return new([maxPacked]byte) }}

// put stores the first size bytes of r, or as many as there are.
func (o *objects) put(r io.ReaderAt, size int64) (digest, error) {
	if size > maxPacked {
		return o.putLoose(r, size)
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
	if len(data) > maxPacked {
		return o.putLoose(bytes.NewReader(data), int64(len(data)))
	}
	d := digest(sha256.Sum256(data))
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hasLocked(d, int64(len(data))) {
		return d, nil
	}
	o.added.Add(int64(len(data)))
	return d, o.pack(d, data)
}

func (o *objects) pack(d digest, data []byte) (err error) {
	if o.filling == nil {
		if o.filling, err = createPack(o.path("tmp")); err != nil {
			return err
		}
	}
	object, err := o.filling.add(d, data)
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

// putLoose reads twice, so that what is stored already takes no space even for a moment.
func (o *objects) putLoose(r io.ReaderAt, size int64) (digest, error) {
	d, n, err := hashCopy(io.Discard, io.NewSectionReader(r, 0, size))
	if err != nil || o.has(d, n) {
		return d, err
	}
	err = o.write(func(w io.Writer) (name string, err error) {
		d, n, err = hashCopy(w, io.NewSectionReader(r, 0, size))
		return o.path("objects", d.String()), err
	})
	if err == nil {
		o.added.Add(n)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.loose[d] = true
	}
	return d, err
}

// write makes a file appear whole, under the name that fill returns.
func (o *objects) write(fill func(io.Writer) (name string, err error)) error {
	f, err := os.CreateTemp(o.path("tmp"), "")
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
	r, done, err := o.open(d)
	if err != nil {
		return err
	}
	got, _, err := hashCopy(w, r)
	if done(); err != nil || got == d {
		return err
	}
	return &fs.PathError{Op: "read", Path: o.discard(d), Err: errors.New("damaged")}
}

// discard keeps a damaged object from passing for a copy again, and returns where it was.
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

// keepOnly frees the space of all other objects, but for a pack's last quarter.
// It also merges the small packs that each snapshot leaves.
func (o *objects) keepOnly(needed map[digest]bool) error {
	o.abandon()
	o.durable = true // an undo may have left nothing else of what is moved
	for d := range o.loose {
		if !needed[d] {
			os.Remove(o.path("objects", d.String()))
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
		data := make([]byte, object.size())
		if _, err := object.pack.file.ReadAt(data, object.offset()); err != nil {
			return err
		}
		if err := o.pack(object.digest(), data); err != nil {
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
