package secret

import (
	"iter"
	"math"
	"strings"

	"github.com/cordon/cordon/internal/base/span"
)

// isPlain reports whether c may occur in a finding: inside a word, it means nothing
// to a shell or to JSON.
func isPlain(c byte) bool {
	switch c {
	case '_', '-', '+', '/', '=', '.', '~', '@', '%', ':', '!', '#', '^':
		return true
	}
	return span.IsAlnum(c)
}

// IsSymbol reports whether c is shell syntax that passwords also hold. It may
// separate the pieces of one secret, but is never inside a finding.
func IsSymbol(c byte) bool {
	switch c {
	case '$', '&', '*', '?', ';', '|', '<', '>', '(', ')', '[', ']', '{', '}', ',':
		return true
	}
	return false
}

// Pieces yields the start and end of each part of text[start:end] that a span
// may cover.
func Pieces(text string, start, end int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i := start; i < end; {
			stop := span.Skip(text[:end], i, isPlain)
			if stop > i && !yield(i, stop) {
				return
			}
			i = stop + 1
		}
	}
}

// passwordEnd returns the end of a value that may hold symbols. It stops before
// any symbol that leads to what could be a command, a path or a variable.
func passwordEnd(text string, start int) int {
	end := span.Skip(text, start, isPlain)
	for {
		next := span.Skip(text, end, IsSymbol)
		stop := span.Skip(text, next, isPlain)
		symbols := text[end:next]
		if stop == next || len(symbols) > 3 || strings.Contains(symbols, "$(") || strings.Contains(symbols, "${") ||
			couldBeCode(text[next:stop]) {
			return end
		}
		end = stop
	}
}

func couldBeCode(piece string) bool {
	name, _, _ := strings.Cut(piece, "=")
	name = strings.TrimRight(name, "0123456789.")
	isCommand := span.All(name, func(c byte) bool { return span.IsLower(c) || c == '-' || c == '_' || c == '.' })
	isVariable := span.All(name, func(c byte) bool { return span.IsUpper(c) || c == '_' })
	if len(name) < len(piece) && len(name) < 4 {
		isCommand, isVariable = false, false // "k9" is no program's name
	}
	return isCommand && len(name) >= 2 || isVariable && len(name) >= 3 ||
		strings.ContainsAny(piece, "/~") || isLocation(piece) || len(piece) >= 8 && isWordy(piece) && !span.Any(piece, span.IsDigit)
}

// entropy returns the Shannon entropy of s in bits for each byte.
func entropy(s string) float64 {
	var counts [256]int32
	for i := range len(s) {
		counts[s[i]]++
	}
	bits := 0.0
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(len(s))
			bits -= p * math.Log2(p)
		}
	}
	return bits
}

// words yields the runs of letters in s, split where camel case starts a word.
func words(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(s); {
			if !span.IsLetter(s[i]) {
				i++
				continue
			}
			end := span.Skip(s, i, span.IsUpper)
			if end-i <= 1 {
				end = span.Skip(s, end, span.IsLower)
			} else if span.IsLower(span.At(s, end)) {
				end--
			}
			if !yield(s[i:end]) {
				return
			}
			i = end
		}
	}
}

// commonBigrams lists, for each letter, those that often follow it in English words
// and in identifiers.
var commonBigrams = [26]string{
	"bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "abdegilorsuy", "abcdefgilmnpqrstvwxy", "aefilortuy",
	"aeghilnorsu", "aeiortuy", "abcdefglmnoprstvxz", "aeosu", "aeins", "adeilostuy", "abeilmopsuy",
	"acdefgiklnopstuvy", "abcdfgiklmnoprstuvwx", "aehiloprstuy", "u", "acdefgiklmnorstuvy", "acehiklopqstuwy",
	"acehiloprstuy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "eilmnopst", "aeio",
}

func isWord(w string) bool {
	odd := 0
	for i := 1; i < len(w); i++ {
		if strings.IndexByte(commonBigrams[(w[i-1]|0x20)-'a'], w[i]|0x20) < 0 {
			odd++
		}
	}
	return len(w) >= 3 && odd <= len(w)/6
}

// isWordy reports whether s is mostly words, as names are and random text is not.
func isWordy(s string) bool {
	inWords, all := 0, 0
	for w := range words(s) {
		if isWord(w) {
			inWords += len(w)
		}
	}
	for i := range len(s) {
		if span.IsAlnum(s[i]) {
			all++
		}
	}
	return inWords*10 >= all*6
}

// isPlaceholder reports whether value stands in for a secret.
func isPlaceholder(value string) bool {
	lower := strings.ToLower(value)
	for _, mark := range []string{"example", "redacted", "placeholder", "changeme", "xxxxxx", "..."} {
		if strings.Contains(lower, mark) {
			return true
		}
	}
	for part := range strings.FieldsFuncSeq(lower, func(r rune) bool { return r == '-' || r == '_' }) {
		switch part {
		case "your", "here", "xxx", "xxxx", "dummy", "sample", "replace", "insert", "todo":
			return true
		}
	}
	return strings.HasPrefix(lower, "your") || strings.Trim(lower, "x*#.-_") == "" || isTemplate(value)
}

// isTemplate recognises %NAME%, @NAME@, __NAME__ and format verbs.
func isTemplate(value string) bool {
	for _, mark := range []string{"%", "@", "__"} {
		if strings.HasPrefix(value, mark) && strings.HasSuffix(value, mark) {
			return true
		}
	}
	return strings.HasPrefix(value, "%s") || strings.HasPrefix(value, "%(")
}

// isLocation reports whether value could be a path, a URL, a host or an address.
func isLocation(value string) bool {
	if strings.Count(value, "%2F")*12 > len(value) {
		return true // far more slashes than base64 has
	}
	if strings.Contains(value, ":/") || strings.Contains(value, "..") || strings.Contains(value, "./") ||
		strings.Contains(value, "/.") || strings.HasPrefix(value, "~/") {
		return true
	}
	if strings.Contains(value, "/") && (isWordy(value) || value[0] == '/' && (len(value) < 20 || !span.All(value, isBase64))) {
		return true
	}
	host, _, _ := strings.Cut(value, "/")
	if colon := strings.LastIndexByte(host, ':'); colon >= 0 && span.All(host[colon+1:], span.IsDigit) {
		host = host[:colon]
	}
	return hasExtension(host) || hasExtension(value)
}

// hasExtension reports whether name ends like a host, an IPv4 address or a file name.
func hasExtension(name string) bool {
	name = strings.TrimSuffix(name, ".")
	dot := strings.LastIndexByte(name, '.')
	suffix := name[dot+1:]
	return dot > 0 && len(suffix) <= 12 &&
		(span.All(suffix, span.IsLetter) || strings.Count(name, ".") >= 3 && span.All(suffix, span.IsDigit))
}

func isBase64(c byte) bool { return span.IsAlnum(c) || c == '+' || c == '/' || c == '=' }

func isUUID(s string) bool {
	return len(s) == 36 && s[8] == '-' && s[13] == '-' && s[18] == '-' && s[23] == '-' &&
		span.All(s, func(c byte) bool { return span.IsHex(c) || c == '-' })
}

// isDigest recognises a hash that says what it is, and a blockchain address.
func isDigest(value string) bool {
	for _, prefix := range []string{"sha1", "sha256", "sha384", "sha512", "md5", "h1", "pbkdf2", "argon2", "bcrypt", "scrypt"} {
		if rest, ok := strings.CutPrefix(value, prefix); ok && rest != "" && !span.IsAlnum(rest[0]) {
			return true
		}
	}
	return len(value) == 42 && strings.HasPrefix(value, "0x")
}

// looksRandom reports whether value looks randomly generated.
func looksRandom(value string) bool {
	if len(value) < 12 || !span.Any(value, span.IsLetter) || isWordy(value) || isSequence(value) {
		return false
	}
	if span.Any(value, span.IsDigit) {
		return entropy(value) >= 2.8
	}
	return len(value) >= 20 && span.Any(value, span.IsUpper) && span.Any(value, span.IsLower) && entropy(value) >= 3.8
}

// isSequence recognises filler such as "abcdef123456".
func isSequence(value string) bool {
	steps := 0
	for i := 1; i < len(value); i++ {
		if value[i] == value[i-1]+1 {
			steps++
		}
	}
	return steps*10 >= len(value)*6
}

// looksLikePassword reports whether value looks like a password that a person chose
// to satisfy a complexity rule.
func looksLikePassword(value string) bool {
	if len(value) < 8 || !span.Any(value, span.IsLetter) || !span.Any(value, span.IsDigit) || isSequence(value) {
		return false
	}
	if strings.ContainsAny(value, "!@#$%^&*") || !isWordy(value) {
		return true
	}
	return span.Any(value, span.IsUpper) && span.Any(value, span.IsLower) && span.IsDigit(value[len(value)-1])
}
