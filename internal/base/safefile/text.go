package safefile

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file's content as UTF-8 without a byte order mark. Only the mark shows UTF-16.
func Text(content []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // bad units become U+FFFD
	return string(text)
}

// TextReader is Text for a stream.
func TextReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// IsUTF16 reports whether content starts with the byte order mark of UTF-16.
func IsUTF16(content []byte) bool {
	mark := string(content[:min(len(content), 2)])
	return mark == "\xff\xfe" || mark == "\xfe\xff"
}
