package gitobject

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"
	"testing"
)

// packOf makes a pack of one entry, whose data is shorter than 16 bytes.
func packOf(kind byte, base []byte, data string) []byte {
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
	pack.WriteByte(kind<<4 | byte(len(data)))
	pack.Write(base)
	z := zlib.NewWriter(pack)
	io.WriteString(z, data)
	z.Close()
	return pack.Bytes()
}

func TestThinPack(t *testing.T) {
	base := Object{"commit", []byte("abcdef")}
	hash, _ := hex.DecodeString(string(SHA1.Sum(base)))
	for delta, want := range map[string]string{
		"\x06\x05\x91\x02\x03\x02xy": "cdexy",
		"\x06\x05\x91\x04\x03\x02xy": "", // copies past the end
		"\x06\x06\x91\x02\x03\x02xy": "", // shorter than it says
		"\x05\x05\x91\x02\x03\x02xy": "", // for another base
		"\x06\x02\x03xy":             "",
		"\x06\xff\xff\xff\xff\x7f":   "",
	} {
		p, _ := NewPack(bytes.NewReader(packOf(deltaByID, hash, delta)), SHA1, func(ID) (Object, error) { return base, nil })
		id, o, err := p.Next()
		if string(o.Content) != want || (err == nil) != (want != "") || err == nil && id != SHA1.Sum(Object{"commit", []byte(want)}) {
			t.Errorf("%q gives %s, %q, %v", delta, id, o.Content, err)
		}
	}
}

// Whatever a pack holds, what comes out has the id that it is given.
func FuzzPack(f *testing.F) {
	f.Add(packOf(packedCommit, nil, "tree"))
	f.Add(packOf(deltaByOffset, []byte{0xff, 0xff, 1}, "\x00\x01\x01x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := NewPack(bytes.NewReader(data), SHA1, nil)
		for err == nil {
			var id ID
			var o Object
			if id, o, err = p.Next(); err == nil && (id != SHA1.Sum(o) || len(o.Content) > MaxSize) {
				t.Errorf("%s for %q", id, o)
			}
		}
	})
}
