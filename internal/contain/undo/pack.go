package undo

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// A pack is a file that holds many objects:
//
//	the objects, one after another
//	a record for each, sorted: digest, offset (4 bytes), size (4), encoding (1)
//	the number of records (4), and packMagic
//
// Numbers are big-endian. A pack refers to nothing outside itself and points
// name only digests, so packs can be merged, moved or shared between stores.
type pack struct {
	file    *os.File
	path    string
	size    int64         // of the objects
	records []byte        // sorted once the pack is sealed
	buffer  *bufio.Writer // nil once it is sealed
}

const (
	packMagic   = "CORDONP1"
	recordSize  = sha256.Size + 9
	trailerSize = 4 + len(packMagic)
	// maxPack bounds the free space that is needed to get rid of unused objects.
	maxPack = 64 << 20
)

// The encodings of an object. A record with any other is ignored.
const (
	encodingDamaged = iota
	encodingPlain
	encodingChunks // see putChunks
)

var errDamagedPack = errors.New("damaged pack")

// packed is an object in a pack.
type packed struct {
	pack *pack
	n    int // the number of its record
}

func (o packed) record() []byte { return o.pack.records[o.n*recordSize:][:recordSize] }
func (o packed) digest() digest { return digest(o.record()) }
func (o packed) offset() int64  { return int64(binary.BigEndian.Uint32(o.record()[sha256.Size:])) }
func (o packed) size() int64    { return int64(binary.BigEndian.Uint32(o.record()[sha256.Size+4:])) }

func (o packed) encoding() byte { return o.record()[recordSize-1] }

func (o packed) usable() bool {
	return (o.encoding() == encodingPlain || o.encoding() == encodingChunks) && o.offset()+o.size() <= o.pack.size
}

// read returns the object as it is stored, unchecked.
func (o packed) read() ([]byte, error) {
	if o.pack.buffer != nil {
		if err := o.pack.buffer.Flush(); err != nil {
			return nil, err
		}
	}
	data := make([]byte, o.size())
	_, err := o.pack.file.ReadAt(data, o.offset())
	return data, err
}

func (o packed) markDamaged() {
	if o.record()[recordSize-1] = encodingDamaged; o.pack.buffer == nil {
		o.pack.file.WriteAt([]byte{encodingDamaged}, o.pack.size+int64((o.n+1)*recordSize-1))
	}
}

func (p *pack) count() int { return len(p.records) / recordSize }

func openPack(path string) (_ *pack, err error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var trailer [trailerSize]byte
	end := info.Size() - int64(trailerSize)
	if end < 0 {
		return nil, errDamagedPack
	} else if _, err := f.ReadAt(trailer[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(trailer[:])) * recordSize
	if string(trailer[4:]) != packMagic || length > end {
		return nil, errDamagedPack
	}
	p := &pack{file: f, path: path, size: end - length, records: make([]byte, length)}
	_, err = f.ReadAt(p.records, p.size)
	return p, err
}

func createPack(tempDir string) (*pack, error) {
	f, err := os.CreateTemp(tempDir, "")
	if err != nil {
		return nil, err
	}
	return &pack{file: f, path: f.Name(), buffer: bufio.NewWriterSize(f, 256<<10)}, nil
}

func (p *pack) add(d digest, data []byte, encoding byte) (packed, error) {
	if _, err := p.buffer.Write(data); err != nil {
		return packed{}, err
	}
	p.records = binary.BigEndian.AppendUint32(append(p.records, d[:]...), uint32(p.size))
	p.records = append(binary.BigEndian.AppendUint32(p.records, uint32(len(data))), encoding)
	p.size += int64(len(data))
	return packed{p, p.count() - 1}, nil
}

// seal finishes a pack and moves it into dir. It renumbers the records.
func (p *pack) seal(dir string, durable bool) error {
	records := bytes.Join(slices.SortedFunc(slices.Chunk(p.records, recordSize), bytes.Compare), nil)
	p.buffer.Write(records)
	p.buffer.Write(append(binary.BigEndian.AppendUint32(nil, uint32(p.count())), packMagic...))
	if err := p.buffer.Flush(); err != nil {
		return err
	}
	if durable {
		if err := p.file.Sync(); err != nil {
			return err
		}
	}
	path := filepath.Join(dir, rand.Text())
	p.file.Close() // Windows renames no open file
	err := os.Rename(p.path, path)
	if err == nil {
		p.file, err = os.OpenFile(path, os.O_RDWR, 0)
	}
	if err == nil {
		p.path, p.records, p.buffer = path, records, nil
	}
	return err
}
