package secret

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// keyGap is how many letters and digits may separate the lines of a key: enough for
// armour headers and for the file names and numbers that grep adds.
const keyGap = 128

// privateKey reports the base64 lines after a header whose words "PRIVATE KEY"
// are text[start:end]. It needs no footer, since part of a key is a leak too.
func (s *scanner) privateKey(start, end int) {
	text := s.text
	rest := strings.TrimPrefix(text[end:], " BLOCK")
	if start < s.keysRead || !strings.HasPrefix(rest, "---") || !strings.Contains(text[max(0, start-24):start], "BEGIN ") {
		return
	}
	i, gap, inBody := len(text)-len(rest), 0, false
	for i < len(text) && gap < keyGap && !strings.HasPrefix(text[i:], "-END ") && !strings.HasPrefix(text[i:], "-BEGIN ") {
		switch {
		case text[i] == '\\' && span.IsLetter(span.At(text, i+1)):
			i += 2
		case !isBase64(text[i]):
			i++
		default:
			stop := span.Skip(text, i, isBase64)
			if line := text[i:stop]; isKeyLine(line) || inBody && gap < 8 && isLastKeyLine(line, text[stop:]) {
				s.tokens = append(s.tokens, finding(rulePrivateKey, i, stop, 0.99))
				gap, inBody = 0, true
			} else {
				gap += len(line)
			}
			i = stop
		}
	}
	s.keysRead = i
}

func isKeyLine(line string) bool {
	return len(line) >= 20 && span.Any(line, span.IsUpper) && span.Any(line, span.IsLower) &&
		!isWordy(line) && !strings.Contains(line, "REDACTED")
}

// isLastKeyLine recognises the short line before the footer.
func isLastKeyLine(line, after string) bool {
	if len(line) < 4 || span.All(line, span.IsDigit) || !strings.Contains(after[:min(len(after), 40)], "-END ") {
		return false
	}
	return strings.HasSuffix(line, "=") || len(line)%4 == 0 && span.Any(line, span.IsUpper) && !isWordy(line) && line != "REDACTED"
}
