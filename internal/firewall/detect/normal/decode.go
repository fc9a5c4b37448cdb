package normal

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/span"
)

// minEncoded is the shortest run that is taken for base64 or hex.
const minEncoded = 16

// Decode undoes one layer of base64, hex and percent encoding, wherever what comes
// out is text. Hashes, keys and images are left as they are.
func Decode(source string) Text {
	r := rewriter{source: source}
	for end := 0; ; {
		start := span.NextRun(source, end, minEncoded, inRun)
		if start == len(source) {
			return r.finish()
		}
		end = r.decodeRun(start, span.Skip(source, start, inRun))
	}
}

// inRun reports whether c occurs in base64 (either alphabet), hex or percent encoding.
func inRun(c byte) bool {
	return span.IsAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_' || c == '%'
}

// decodeRun decodes source[start:end] and any lines that continue it, and returns the end of that.
func (r *rewriter) decodeRun(start, end int) int {
	s := r.source
	if strings.Contains(s[start:end], "%") {
		return r.decodePercent(start, end)
	}
	from := start
	if strings.HasPrefix(s[from:], "0x") {
		from += 2
	}
	if !beginsText(s[from:end]) {
		return end
	}
	// Mail and PEM wrap at a fixed width.
	for width, line := end-from, end-from; line == width && width >= 60 && width <= 76 && width%4 == 0; {
		next := end + 1
		if strings.HasPrefix(s[end:], "\r\n") {
			next++
		}
		if next >= len(s) || s[next-1] != '\n' || !inRun(s[next]) {
			break
		}
		after := span.Skip(s, next, inRun)
		if after < len(s) && s[after] == ' ' && after-next < minEncoded {
			break
		}
		end, line = after, after-next
	}
	text := decodeBlob(s[from:end])
	for n := 0; n < 2 && end < len(s) && s[end] == '='; n++ {
		end++
	}
	if isText(text) {
		r.text.Decoded = append(r.text.Decoded, Span{start, end})
		r.replace(start, end, string(text))
	}
	return end
}

// beginsText spares long names, paths and binary data a full decoding.
func beginsText(run string) bool {
	if len(run) < minEncoded {
		return false
	}
	head := decodeBlob(run[:minEncoded])
	for cut := 0; cut < utf8.UTFMax && cut < len(head); cut++ {
		if isText(head[:len(head)-cut]) {
			return true
		}
	}
	return false
}

// decodeBlob reads blob as hex, or else as much of it as is base64.
func decodeBlob(blob string) []byte {
	if strings.Contains(blob, "\n") {
		blob = strings.Join(strings.Fields(blob), "")
	}
	if data, err := hex.DecodeString(blob); err == nil {
		return data
	}
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(blob, "-_") {
		encoding = base64.RawURLEncoding
	}
	data, _ := encoding.DecodeString(blob) // a damaged tail must not hide the rest
	return data
}

func isText(data []byte) bool {
	for _, c := range data {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			return false
		}
	}
	return len(data) >= minEncoded/4 && utf8.Valid(data)
}

// decodePercent decodes the whole word around source[start:end], and returns its end.
func (r *rewriter) decodePercent(start, end int) int {
	s := r.source
	for start > r.copied && s[start-1] > ' ' {
		start--
	}
	for end < len(s) && s[end] > ' ' {
		end++
	}
	isForm := !strings.Contains(s[start:end], "%20") && strings.Count(s[start:end], "+") > 1
	for i := start; i < end; i++ {
		if s[i] == '+' && isForm {
			r.replace(i, i+1, " ")
		} else if s[i] == '%' {
			if c := hexRune(s[i+1:end], 2); c >= 0 {
				r.replace(i, i+3, string([]byte{byte(c)}))
				i += 2
			}
		}
	}
	return end
}
