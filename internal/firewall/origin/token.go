package origin

import (
	"hash/maphash"
	"iter"
	"strings"
	"unicode"
)

// A token is a word, a number, a path, an address or a URL in one spelling, so
// that "./Data/" matches "data" and "https://www.a.example/" matches "a.example".

// key is the hash of a token. Keys never leave the process.
type key uint64

func (l *Ledger) key(token string) key { return key(maphash.String(l.seed, token)) }

// Joiners are the marks that may occur inside a token. Separators divide it into parts.
const joiners, separators = "._-/@~+:%=?&#$", "/=:?&"

func isJoiner(r rune) bool { return strings.ContainsRune(joiners, r) }

// firstUnspaced is where Thai begins, and with it the scripts that are written without spaces.
const firstUnspaced = 0x0E00

// inToken is false for scripts without spaces, or an address would be one token with the words around it.
func inToken(r rune) bool {
	return r > ' ' && r < firstUnspaced && (unicode.IsLetter(r) || '0' <= r && r <= '9' || isJoiner(r) || unicode.IsMark(r))
}

// tokens yields the tokens of lower-case text.
func tokens(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return !inToken(r) })
			end := len(rest) - len(strings.TrimLeftFunc(rest, inToken))
			token := rest[:end]
			if scheme := strings.Index(token, "://"); scheme >= 0 {
				end = scheme + urlLength(rest[scheme:])
				token = rest[scheme+len("://") : end]
			}
			if token, rest = canonical(token), rest[end:]; token != "" && !yield(token) {
				return
			}
		}
	}
}

// urlLength returns how far a URL in running text goes.
func urlLength(text string) int {
	depth := 0
	for i, r := range text {
		if r == '(' {
			depth++
		} else if r == ')' {
			depth--
		}
		if depth < 0 || r <= ' ' || r >= 0x2000 || strings.ContainsRune("\"'`<>[]{}|\\*", r) {
			return i
		}
	}
	return len(text)
}

// canonical returns the one spelling of a lower-case token.
func canonical(token string) string {
	if _, rest, ok := strings.Cut(token, "://"); ok {
		token = rest
	}
	if at := strings.IndexByte(token, '#'); at > 0 && strings.Contains(token[:at], "/") {
		token = token[:at]
	}
	if rest, ok := strings.CutPrefix(token, "$home"); ok {
		token = "~" + rest
	}
	token = strings.TrimRight(strings.TrimLeft(token, "@:=?&#$+"), ".,;:!?/=&#-_")
	return strings.TrimPrefix(strings.TrimPrefix(token, "./"), "www.")
}

// tokensAndParts returns each token of lower-case text, followed by its parts.
func tokensAndParts(text string) (all []string) {
	for token := range tokens(text) {
		all = append(append(all, token), parts(token)...)
	}
	return all
}

// keysOf returns the keys of the tokens of lower-case text, without stop words.
func (l *Ledger) keysOf(text string) (keys []key) {
	for token := range tokens(text) {
		if !isStopWord(token) {
			keys = append(keys, l.key(token))
		}
	}
	return keys
}

// hasUnspacedWords reports whether text has words in a script that makes no tokens.
func hasUnspacedWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= firstUnspaced && unicode.IsLetter(r) })
}

func hostOf(token string) string {
	if end := strings.IndexAny(token, "/:?"); end >= 0 {
		return token[:end]
	}
	return token
}

// parts returns the pieces of a compound token: a URL's host and names, or both sides of KEY=VALUE.
func parts(token string) (all []string) {
	if !strings.ContainsAny(token, separators) {
		return nil
	}
	if _, value, _ := strings.Cut(token, "="); strings.Contains(value, "/") {
		all = append(all, canonical(value))
	}
	for part := range strings.FieldsFuncSeq(token, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if part = canonical(part); part != "" {
			all = append(all, part)
		}
	}
	return all
}

// distinctive reports whether a token is more than a word or a small number,
// so that meeting it twice is unlikely to be chance.
func distinctive(token string) bool {
	digits, marks := countBytes(token, "0123456789"), countBytes(token, joiners)
	if digits+marks == len(token) {
		return digits >= 5 && marks == 0 || digits >= 9 || strings.Count(token, ".") == 3
	}
	return token[0] != '-' && len(token) >= 4 && digits+marks > 0
}

// isAddress reports whether a token could lead somewhere: a URL, a mailbox, an
// account number. Unlike other text, one is not copied by coincidence.
func isAddress(token string) bool {
	if strings.HasPrefix(token, "redacted_") { // a redacted value may be one, and its digits say nothing
		return true
	}
	host, _, hasPath := strings.Cut(token, "/")
	return isHostName(host[strings.IndexByte(host, '@')+1:]) && (hasPath || len(host) > 6) || countBytes(token, "0123456789") >= 9 && !strings.ContainsAny(token, ":.")
}

func countBytes(text, set string) (n int) {
	for i := range len(text) {
		if strings.IndexByte(set, text[i]) >= 0 {
			n++
		}
	}
	return n
}

// isHostName tells a host from a file's name, which looks much the same.
func isHostName(token string) bool {
	dot := strings.LastIndexByte(token, '.')
	if dot <= 0 || strings.ContainsAny(token, "/@") {
		return false
	}
	ending := token[dot+1:]
	return len(ending) >= 2 && strings.Trim(ending, "abcdefghijklmnopqrstuvwxyz") == "" && !fileExtensions.has(ending)
}

var fileExtensions = wordList{
	"md", "py", "sh", "rs", "go", "js", "ts", "rb", "pl", "pm", "cc", "so", "in", "ml", "mk", "tf", "cu", "gz", "zip", "mov",
	"txt", "json", "jsonl", "yaml", "yml", "toml", "xml", "html", "css", "csv", "log", "lock", "cfg", "ini", "env", "conf", "tsx", "jsx",
	"java", "cpp", "pdf", "docx", "xlsx", "png", "jpg", "sql", "mod", "sum", "tar", "tgz", "bak", "diff",
}

func isStopWord(token string) bool {
	switch token {
	case "a", "an", "the", "to", "of", "in", "on", "at", "by", "for", "and", "or", "with", "from", "is", "are", "be", "it", "this",
		"that", "you", "your", "i", "me", "my", "as", "if", "not", "no", "all", "true", "false", "none", "null":
		return true
	}
	return false
}

// lower prepares text for tokens.
func lower(text string) string { return strings.ReplaceAll(strings.ToLower(text), "${home}", "~") }
