package gitobject

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
)

// The types of a pack's entries, other than trees.
const (
	packedCommit  = 1
	packedBlob    = 3
	packedTag     = 4
	deltaByOffset = 6
	deltaByID     = 7
)

// maxUnpacked bounds what a Pack holds or skips, counting entryCost more for each entry.
const (
	maxUnpacked = 128 << 20
	entryCost   = 256
)

// ErrSkipped is the error for a pack's tree or blob. Git puts those after the
// commits, unless it copies a part of an existing pack.
var ErrSkipped = errors.New("not a commit or tag")

// A Pack reads the commits of a pack as it arrives. Each id is computed from the content.
type Pack struct {
	in       packInput
	format   Format
	external func(ID) (Object, error)

	left     uint32
	unpacked int64
	inflater io.ReadCloser
	byOffset map[int64]Object
	byID     map[ID]Object
}

// packInput counts what is read. As a ByteReader, it keeps zlib from reading ahead.
type packInput struct {
	from   *bufio.Reader
	offset int64
}

func (in *packInput) Read(b []byte) (int, error) {
	n, err := in.from.Read(b)
	in.offset += int64(n)
	return n, err
}

func (in *packInput) ReadByte() (byte, error) {
	in.offset++
	return in.from.ReadByte()
}

// NewPack reads a pack's header. If the pack is thin, external gives the base objects that it leaves out.
func NewPack(r io.Reader, format Format, external func(ID) (Object, error)) (*Pack, error) {
	p := &Pack{in: packInput{from: bufio.NewReader(r)}, format: format, external: external, byOffset: map[int64]Object{}, byID: map[ID]Object{}}
	var header [12]byte
	if _, err := io.ReadFull(&p.in, header[:]); err != nil || string(header[:8]) != "PACK\x00\x00\x00\x02" {
		return nil, ErrMalformed
	}
	p.left = binary.BigEndian.Uint32(header[8:])
	return p, nil
}

// Next returns the next commit or tag, or io.EOF. After any error but ErrSkipped, there are no more.
func (p *Pack) Next() (ID, Object, error) {
	if p.left == 0 {
		return "", Object{}, io.EOF
	}
	offset := p.in.offset
	o, err := p.entry()
	if p.left--; err != nil {
		if err != ErrSkipped {
			p.left = 0
		}
		return "", Object{}, err
	}
	id := p.format.Sum(o)
	p.byOffset[offset], p.byID[id] = o, o
	return id, o, nil
}

// header reads an entry's kind and size. It fails once the sizes add up to more than limit.
func (p *Pack) header(limit int64) (kind byte, size int64, _ error) {
	first, err := p.in.ReadByte()
	var more uint64
	if err == nil && first&0x80 != 0 {
		more, err = binary.ReadUvarint(&p.in)
	}
	if err != nil {
		return 0, 0, ErrMalformed
	}
	size = int64(min(more, uint64(limit))<<4) | int64(first&0xf)
	if p.unpacked += size + entryCost; p.unpacked > limit {
		return 0, 0, ErrTooLarge
	}
	return first >> 4 & 7, size, nil
}

func (p *Pack) entry() (o Object, err error) {
	offset := p.in.offset
	kind, size, err := p.header(maxUnpacked)
	if err != nil {
		return o, err
	}
	switch kind {
	case packedCommit:
		o.Type = "commit"
	case packedTag:
		o.Type = "tag"
	case deltaByOffset:
		o, err = p.baseBefore(offset)
	case deltaByID:
		o, err = p.baseByID()
	}
	switch {
	case err != nil:
		return o, err
	case o.Type == "":
		return o, cmp.Or(p.inflate(io.Discard, size), ErrSkipped)
	case o.Type != "commit" && o.Type != "tag":
		return o, io.EOF // only a thin pack's trees and blobs have such a base, and they follow the commits
	case size > MaxSize:
		return o, ErrTooLarge
	}
	var data bytes.Buffer
	if err = p.inflate(&data, size); err != nil || kind < deltaByOffset {
		return Object{o.Type, bytes.Clone(data.Bytes())}, err
	}
	o.Content, err = applyDelta(o.Content, data.Bytes())
	p.unpacked += int64(len(o.Content))
	return o, err
}

// baseBefore returns the zero Object for one that was skipped.
func (p *Pack) baseBefore(offset int64) (Object, error) {
	for distance := int64(-1); distance < offset; {
		b, err := p.in.ReadByte()
		if err != nil {
			break
		}
		if distance = (distance+1)<<7 | int64(b&0x7f); b&0x80 == 0 {
			return p.byOffset[offset-distance], nil
		}
	}
	return Object{}, ErrMalformed
}

func (p *Pack) baseByID() (Object, error) {
	hash := make([]byte, p.format.newHash().Size())
	if _, err := io.ReadFull(&p.in, hash); err != nil {
		return Object{}, ErrMalformed
	}
	id := ID(hex.EncodeToString(hash))
	if base, found := p.byID[id]; found {
		return base, nil
	}
	if p.external == nil {
		return Object{}, ErrMissing
	}
	return p.external(id)
}

func (p *Pack) inflate(to io.Writer, size int64) (err error) {
	if p.inflater == nil {
		p.inflater, err = zlib.NewReader(&p.in)
	} else {
		err = p.inflater.(zlib.Resetter).Reset(&p.in, nil)
	}
	if err != nil {
		return ErrMalformed
	}
	if n, err := io.Copy(to, io.LimitReader(p.inflater, size+1)); err != nil || n != size {
		return ErrMalformed
	}
	return nil
}

// applyDelta runs a delta's instructions, each of which inserts new bytes or copies some of base.
func applyDelta(base, delta []byte) ([]byte, error) {
	in := bytes.NewBuffer(delta)
	baseSize, baseErr := binary.ReadUvarint(in)
	size, sizeErr := binary.ReadUvarint(in)
	if baseErr != nil || sizeErr != nil || baseSize != uint64(len(base)) {
		return nil, ErrMalformed
	}
	if size > MaxSize {
		return nil, ErrTooLarge
	}
	var out []byte
	for in.Len() > 0 && uint64(len(out)) < size {
		op, _ := in.ReadByte()
		if op&0x80 == 0 {
			if op == 0 || int(op) > in.Len() {
				return nil, ErrMalformed
			}
			out = append(out, in.Next(int(op))...)
			continue
		}
		var fields [8]byte // four bytes of offset and three of length, given only where not zero
		for i := range 7 {
			if op&(1<<i) == 0 {
				continue
			}
			var err error
			if fields[i], err = in.ReadByte(); err != nil {
				return nil, ErrMalformed
			}
		}
		offset, length := uint64(binary.LittleEndian.Uint32(fields[:])), uint64(binary.LittleEndian.Uint32(fields[4:]))
		if length == 0 {
			length = 1 << 16
		}
		if offset+length > baseSize {
			return nil, ErrMalformed
		}
		out = append(out, base[offset:offset+length]...)
	}
	if in.Len() > 0 || uint64(len(out)) != size {
		return nil, ErrMalformed
	}
	return out, nil
}

// SmallBlobs reads the rest of the pack, and visits each blob of at most limit bytes that is stored
// whole, not as a delta.
func (p *Pack) SmallBlobs(limit int64, visit func(content []byte)) error {
	const mostInflated = 4 << 30
	var data bytes.Buffer
	for ; p.left > 0; p.left-- {
		offset := p.in.offset
		kind, size, err := p.header(mostInflated)
		switch {
		case err != nil:
		case kind == deltaByOffset:
			_, err = p.baseBefore(offset)
		case kind == deltaByID:
			_, err = io.CopyN(io.Discard, &p.in, int64(p.format.newHash().Size()))
		}
		if err != nil {
			return err
		}
		if data.Reset(); kind != packedBlob || size > limit {
			err = p.inflate(io.Discard, size)
		} else if err = p.inflate(&data, size); err == nil {
			visit(data.Bytes())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
