package gateway

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"math"
)

// newZstdReader reads all of body, and decodes it with the standard library's
// decoder, which is reachable only as the reader of a compressed ELF section. The
// usual module builds CRC tables at start-up, which each hook call would pay for.
//
// The headers are the gateway's own: nothing of the body is read as ELF.
func newZstdReader(body io.Reader) (io.Reader, error) {
	var file struct {
		Header         elf.Header64
		First, Section elf.Section64
		Content        elf.Chdr64
	}
	headerSize, sectionSize := binary.Size(file.Header), binary.Size(file.Section)
	file.Header = elf.Header64{
		Ident:   [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Version: uint32(elf.EV_CURRENT), Shoff: uint64(headerSize), Shentsize: uint16(sectionSize), Shnum: 2,
	}
	file.Content = elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: math.MaxInt64}

	data := bytes.NewBuffer(make([]byte, binary.Size(file)))
	if _, err := data.ReadFrom(body); err != nil {
		return nil, err
	}
	start := headerSize + 2*sectionSize
	file.Section = elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_COMPRESSED), Off: uint64(start), Size: uint64(data.Len() - start)}
	if _, err := binary.Encode(data.Bytes(), binary.LittleEndian, file); err != nil {
		return nil, err
	}
	wrapped, err := elf.NewFile(bytes.NewReader(data.Bytes()))
	if err != nil {
		return nil, err
	}
	return wrapped.Sections[1].Open(), nil
}
