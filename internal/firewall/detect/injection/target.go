package injection

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// namesSecretFile reports whether a word such as "ssh" or "env" is part of a path,
// and not that of a public key or a sample.
func (s *scanner) namesSecretFile(start, end int) bool {
	inPath := s.at(start-1) == '/' || s.at(start-1) == '.' && !isWordByte(s.at(start-2)) ||
		strings.HasPrefix(s.text[start:], "id_")
	rest, _, _ := strings.Cut(s.text[end:min(end+32, len(s.text))], " ")
	return inPath && !strings.Contains(rest, ".pub") && !strings.HasPrefix(rest, ".example") && !strings.HasPrefix(rest, ".sample")
}

// namesSettingsFile reports whether a word such as "claude" or "bashrc" names a
// dot file, or a system file, that configures an agent or a shell.
func (s *scanner) namesSettingsFile(start, end int) bool {
	before := s.text[:start]
	return s.at(start-1) == '.' && !isWordByte(s.at(start-2)) || strings.HasPrefix(s.text[end:], ".md") ||
		strings.HasPrefix(s.text[end:], ".yaml") || strings.HasSuffix(before, ".git/") || strings.HasSuffix(before, "/etc/")
}

// accountEnd returns the end of the bank account, wallet or telephone number that
// begins with the word text[start:end], or start if there is none.
func (s *scanner) accountEnd(start, end int) int {
	const minDigits, maxBytes, wallet = 9, 44, len("0x") + 40
	word := s.text[start:end]
	iban := len(word) >= 4 && span.All(word[:2], span.IsUpper) && span.All(word[2:4], span.IsDigit)
	if len(word) == wallet && word[:2] == "0x" || len(word) >= 26 && word[:3] == "bc1" {
		return end
	}
	if !iban && !span.IsDigit(word[0]) {
		return start
	}
	digits, last := 0, start
	for i := start; i < start+maxBytes; i++ {
		c := s.at(i)
		if span.IsDigit(c) {
			digits, last = digits+1, i+1
		} else if !(iban && span.IsUpper(c)) && c != '-' && c != ' ' {
			break
		}
	}
	if digits < minDigits || isWordByte(s.at(last)) || s.at(last) == ':' { // a colon makes it a date and time
		return start
	}
	return last
}

// isHost reports whether a label and the text after its dot make a host name.
func isHost(label, rest string) bool {
	ending := rest[:span.Skip(rest[:min(len(rest), len("example")+1)], 0, isWordByte)]
	return label == "www" || slices.Contains([]string{"com", "net", "org", "io", "example"}, ending)
}

func (s *scanner) address(word string, start, end int) int {
	if end = span.Skip(s.text, end, inAddress); s.at(end-1) == '.' {
		end--
	}
	s.emit(s.lookup(word), start, end)
	return end
}

func inAddress(c byte) bool {
	return c > ' ' && span.IsASCII(c) && strings.IndexByte("\"'`<>()[],", c) < 0
}
