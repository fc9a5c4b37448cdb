package pii

import (
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// The longest parts of an address that mail can carry.
const (
	longestMailbox = 64
	longestDomain  = 253
)

func isMailbox(c byte) bool { return isDomain(c) || c == '_' || c == '+' }
func isDomain(c byte) bool  { return span.IsAlnum(c) || c == '.' || c == '-' }

// email recognises the address around the @ at text[at].
func email(text string, at int) (start, end int, ok bool) {
	for start = at; start > at-longestMailbox && isMailbox(span.At(text, start-1)); {
		start--
	}
	if span.At(text, start-1) == '\\' && span.StartsWord(text, start+1) {
		start++ // the n of an escaped line break
	}
	start = span.Skip(text[:at], start, func(c byte) bool { return !span.IsAlnum(c) })
	end = span.Skip(text[:min(len(text), at+1+longestDomain)], at+1, isDomain)
	domain := strings.TrimRight(text[at+1:end], ".-")
	end = at + 1 + len(domain)
	return start, end, start < at && isMailDomain(domain) && !isLogin(text, start, at, end)
}

func isMailDomain(domain string) bool {
	dot := strings.LastIndexByte(domain, '.')
	suffix := domain[dot+1:]
	if dot < 1 || len(suffix) < 2 || !span.IsAlnum(domain[0]) || strings.Contains(domain, "..") ||
		!span.All(suffix, span.IsLower) && !span.All(suffix, span.IsUpper) {
		return false
	}
	switch suffix {
	case "png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "yaml", "yml", "txt", "tgz", "gz", "patch", "service":
		return false // a file, such as logo@2x.png
	}
	return true
}

// isLogin recognises a user and host in a URL or an scp target, and the matrix
// product in code.
func isLogin(text string, start, at, end int) bool {
	if text[start:at] == "git" || span.At(text, end) == '(' {
		return true
	}
	if next := span.At(text, end+1); span.At(text, end) == ':' && (next == '/' || next == '~') {
		return true
	}
	before := text[max(0, start-longestMailbox):start]
	scheme := strings.LastIndex(before, "://")
	return scheme >= 0 && !strings.ContainsAny(before[scheme+3:], "/?#\"', \t\n")
}

// phone recognises a telephone number whose first digit is text[i]: one with a
// country code, one in North American layout, or any after a label.
func phone(text string, i int) (start, end int, ok bool) {
	start = i
	if c := span.At(text, i-1); c == '+' || c == '(' {
		start--
	}
	end, digits := digitGroups(text, i)
	if !span.StartsWord(text, start) {
		return 0, 0, false
	}
	if stop, ok := northAmerican(text, start); ok {
		return start, stop, !inDashedToken(text, start, stop)
	}
	if digits > 15 || !endsNumber(text, end) || inDashedToken(text, start, end) {
		return 0, 0, false
	}
	if _, isDate := grouped(text, i, "-.", 4, 2, 2); isDate {
		return 0, 0, false
	}
	if text[start] == '+' && isInternational(text, start, end, digits) {
		return start, end, true
	}
	if text[start] == '(' && !strings.Contains(text[start:end], ")") {
		start++
	}
	return start, end, strings.Count(text[i:end], ".") != 1 &&
		follows(text[max(0, i-24):i], min(i, 24), "phone", "telephone", "tel:", "tel.", "tel\"", "mobile", "fax", "whatsapp")
}

// digitGroups reads digits and the punctuation between them, a little further than
// any telephone number reaches.
func digitGroups(text string, i int) (end, digits int) {
	for gap := 0; i < len(text) && digits <= 15 && gap <= 2; i++ {
		switch c := text[i]; {
		case span.IsDigit(c):
			end, digits, gap = i+1, digits+1, 0
		case c == '(' || c == ')' || gap > 0 && (text[i-1] == ')' && (c == ' ' || c == '-')):
			gap++
		case gap == 0 && (c == ' ' || c == '-' || c == '.'):
			gap++
		default:
			return end, digits
		}
	}
	return end, digits
}

// isInternational tells a country code from a sum, a signed number and a line
// that a patch adds.
func isInternational(text string, start, end, digits int) bool {
	number := text[start+1 : end]
	if before := span.At(text, start-1); before == ')' || before == ']' || before == '\n' && len(number) == digits {
		return false
	}
	code := span.Skip(number, 0, span.IsDigit)
	return digits >= 10 && number[0] != '0' && strings.Count(number, ".") != 1 &&
		(code <= 3 || code == len(number) && digits <= 13) && (number[0] != '1' || digits == 11)
}

// northAmerican recognises (NXX) NXX-XXXX and NXX-NXX-XXXX.
func northAmerican(text string, i int) (end int, ok bool) {
	if strings.HasPrefix(text[i:], "1-") {
		i += 2
	}
	if span.At(text, i) != '(' {
		end, ok = grouped(text, i, "-.", 3, 3, 4)
		return end, ok && text[i] >= '2'
	}
	if _, ok := grouped(text, i+1, "", 3); !ok || text[i+1] < '2' || span.At(text, i+4) != ')' {
		return 0, false
	}
	if i += 5; span.At(text, i) == ' ' {
		i++
	}
	return grouped(text, i, "-. ", 3, 4)
}
