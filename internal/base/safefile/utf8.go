package safefile

import (
	"bytes"
	"errors"
)

// UTF8 is Text for content that its other readers take only as UTF-8, or that is edited in place.
// It returns the part of content after any byte order mark, or for UTF-16 all of it and an error.
func UTF8(content []byte) ([]byte, error) {
	if IsUTF16(content) {
		return content, errors.New("it is in UTF-16, and must be UTF-8")
	}
	return bytes.TrimPrefix(content, []byte("\ufeff")), nil
}
