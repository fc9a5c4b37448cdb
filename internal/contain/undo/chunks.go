package undo

import (
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"github.com/restic/chunker"
)

// A large file is split by content-defined chunking, so that an edit or an insertion leaves the other
// chunks as they were. The digests of its chunks are stored under the file's own digest. Changing
// these constants ends all sharing with what is already stored.
const (
	chunkPolynomial = chunker.Pol(0x3DA3358B4DC173)
	minChunk        = 256 << 10
	chunkBits       = 17 // a cut follows minChunk by 128 KiB on average
)

func (o *objects) putChunks(r io.ReaderAt, size int64) (digest, error) {
	buffer := buffers.Get().(*[maxPacked]byte)
	defer buffers.Put(buffer)
	whole := sha256.New()
	cutter := chunker.NewWithBoundaries(io.TeeReader(io.NewSectionReader(r, 0, size), whole), chunkPolynomial, minChunk, maxPacked)
	cutter.SetAverageBits(chunkBits)
	var list []byte
	var read int64
	for {
		chunk, err := cutter.Next(buffer[:0])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return digest{}, err
		}
		d, err := o.putBytes(chunk.Data)
		if err != nil {
			return digest{}, err
		}
		list, read = append(list, d[:]...), read+int64(chunk.Length)
	}
	if read <= maxPacked { // it has shrunk, and what is small enough to be a chunk must be stored plain
		return o.put(r, read)
	}
	d := digest(whole.Sum(nil))
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, ok := o.packed[d]; ok {
		return d, nil
	}
	o.added.Add(int64(len(list)))
	return d, o.pack(d, list, encodingChunks)
}

// parts returns the objects that hold d's content in order: its chunks, or d itself.
func (o *objects) parts(d digest) ([]digest, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	object, ok := o.packed[d]
	if !ok || object.encoding() != encodingChunks {
		return []digest{d}, nil
	}
	list, err := object.read()
	var chunks []digest
	for chunk := range slices.Chunk(list[:len(list)-len(list)%sha256.Size], sha256.Size) {
		chunks = append(chunks, digest(chunk))
	}
	return chunks, err
}
