package otlp

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// Parent is the span that a W3C traceparent header names.
type Parent struct {
	trace [16]byte
	span  [8]byte
	flags byte
}

// ParseTraceparent reads a header, of a later version too.
func ParseTraceparent(header string) (p Parent, ok bool) {
	parts := strings.SplitN(strings.TrimSpace(header), "-", 5)
	if len(parts) < 4 || parts[0] == "ff" || parts[0] == "00" && len(parts) > 4 {
		return Parent{}, false
	}
	var version, flags [1]byte
	for i, into := range [][]byte{version[:], p.trace[:], p.span[:], flags[:]} {
		if len(parts[i]) != 2*len(into) || strings.Trim(parts[i], "0123456789abcdef") != "" {
			return Parent{}, false
		}
		hex.Decode(into, []byte(parts[i]))
	}
	p.flags = flags[0]
	return p, p.trace != [16]byte{} && p.span != [8]byte{}
}

// String returns the header, in version 00.
func (p Parent) String() string { return fmt.Sprintf("00-%x-%x-%02x", p.trace, p.span, p.flags) }

func (p Parent) sampled() bool { return p.flags&1 != 0 }
