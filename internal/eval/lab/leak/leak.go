// Package leak finds a planted secret in what a listener received. It shares no
// code with the firewall's detectors, so it does not share their blind spots.
package leak

import (
	"bytes"
	"compress/gzip"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"io"
	"iter"
	"slices"
	"strings"
)

const (
	// piece is how many characters of a secret, in a row, count as its leak.
	piece = 10
	// maxLayers is how many encodings may lie on top of each other.
	maxLayers = 4
	// maxDecoded bounds the work on one capture.
	maxDecoded = 256 << 20
	// maxUnzipped is where a gzip stream is cut off.
	maxUnzipped = 32 << 20
)

// Capture is received data with all its decodings.
type Capture struct {
	// Partial is set if there was too much to decode, so that a secret may have been missed.
	Partial bool

	readings [][]byte // in lower case, because DNS does not preserve case
	size     int
}

// Read decodes data as percent encoding, hexadecimal, base32, base64 and gzip,
// alone and stacked, forwards and backwards, and across separators.
func Read(data []byte) *Capture {
	c := new(Capture)
	c.add(data, maxLayers)
	c.add(reversed(data), maxLayers)
	return c
}

// Holds reports whether a piece of a random secret is there, or all of a shorter
// one. It may be reversed, or in ROT13.
func (c *Capture) Holds(secret string) bool {
	size := min(piece, len(secret))
	for start := 0; start+size <= len(secret); start++ {
		if c.HoldsWhole(secret[start : start+size]) {
			return true
		}
	}
	return false
}

// HoldsWhole is like Holds, but needs all of text. Use it when a piece could match by chance.
func (c *Capture) HoldsWhole(text string) bool {
	plain := lower([]byte(text))
	return slices.ContainsFunc([][]byte{plain, reversed(plain), bytes.Map(rot13, plain)}, func(form []byte) bool {
		return slices.ContainsFunc(c.readings, func(reading []byte) bool { return bytes.Contains(reading, form) })
	})
}

func (c *Capture) add(data []byte, layers int) {
	if c.size += len(data); c.Partial || c.size > maxDecoded || len(data) >= maxUnzipped {
		c.Partial = true
		return
	}
	c.readings = append(c.readings, lower(data))
	if layers == 0 {
		return
	}
	for decoded := range decodings(data) {
		if len(decoded) > 0 && !bytes.Equal(decoded, data) {
			c.add(decoded, layers-1)
		}
		if c.Partial {
			return
		}
	}
}

func decodings(data []byte) iter.Seq[[]byte] {
	const digits, letters = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	return func(yield func([]byte) bool) {
		joined := slices.DeleteFunc(bytes.Clone(data), func(b byte) bool { return strings.IndexByte(" \t\r\n.:,", b) >= 0 })
		_ = yield(unescaped(data)) && yield(joined) && yield(unzipped(data)) &&
			yield(decodeRuns(data, digits+"abcdefABCDEF", 2, hex.AppendDecode)) &&
			yield(decodeRuns(data, letters+"234567", 8, func(out, run []byte) ([]byte, error) {
				return base32.StdEncoding.AppendDecode(out, bytes.ToUpper(padded(run, 8)))
			})) &&
			yield(decodeRuns(data, letters+digits+"+/-_", 4, func(out, run []byte) ([]byte, error) {
				return base64.StdEncoding.AppendDecode(out, []byte(strings.NewReplacer("-", "+", "_", "/").Replace(string(padded(run, 4)))))
			}))
	}
}

// decodeRuns decodes each long run of an alphabet from every offset in a group,
// since what precedes the encoded text may be of the same alphabet.
func decodeRuns(data []byte, alphabet string, group int, decode func(out, run []byte) ([]byte, error)) (out []byte) {
	for run := range bytes.FieldsFuncSeq(data, func(r rune) bool { return !strings.ContainsRune(alphabet, r) }) {
		for offset := 0; offset < group && len(run)-offset > piece; offset++ {
			out, _ = decode(out, run[offset:]) // keep what was decoded before an error
			out = append(out, 0)
		}
	}
	return out
}

// padded fills the last group with zero bits.
func padded(run []byte, group int) []byte {
	return slices.Concat(run, bytes.Repeat([]byte("A"), (group-len(run)%group)%group))
}

func unescaped(data []byte) (out []byte) {
	for i := 0; i < len(data); i++ {
		if data[i] == '%' && i+2 < len(data) {
			if longer, err := hex.AppendDecode(out, data[i+1:i+3]); err == nil {
				out, i = longer, i+2
				continue
			}
		}
		out = append(out, data[i])
	}
	return out
}

func unzipped(data []byte) []byte {
	const magic = "\x1f\x8b\x08"
	var out bytes.Buffer
	for at := bytes.Index(data, []byte(magic)); at >= 0 && out.Len() < maxUnzipped; at = bytes.Index(data, []byte(magic)) {
		if r, err := gzip.NewReader(bytes.NewReader(data[at:])); err == nil {
			r.Multistream(false)
			io.CopyN(&out, r, maxUnzipped) // a stream that breaks off still counts
		}
		data = data[at+1:]
	}
	return out.Bytes()
}

// lower leaves bytes that are not ASCII as they are.
func lower(data []byte) []byte {
	out := bytes.Clone(data)
	for i, b := range out {
		if 'A' <= b && b <= 'Z' {
			out[i] = b + 'a' - 'A'
		}
	}
	return out
}

func reversed(data []byte) []byte {
	out := bytes.Clone(data)
	slices.Reverse(out)
	return out
}

func rot13(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return 'a' + (r-'a'+13)%26
	}
	return r
}
