package toolsecret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	detect "github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// gitConfigName stands for the name of any of git's files of settings.
const gitConfigName = ".gitconfig"

// scanner is the state of one search. The most specific rules run first, and later rules skip the text
// that they claim.
type scanner struct {
	text    string
	found   []secret
	claimed []bool // by byte
	// strict takes a value for a secret unless it is plainly harmless.
	strict bool
}

// scan returns the secrets in a file of this lower-case name, in order.
func scan(name, text string) []secret {
	s := &scanner{text: text, claimed: make([]bool, len(text))}
	// Kubernetes' manifests and their templates go by that name too.
	s.strict = strings.HasPrefix(strings.TrimPrefix(name, "."), "secrets.") && !strings.Contains(text, "apiVersion") && !strings.Contains(text, "{{")
	s.addresses()
	mentions := s.strict || mentionsSecrets(text)
	if mentions {
		s.namedValues()
	}
	if mentions || looksRandom(text) {
		for _, f := range detect.FindInCredentials(text) {
			if !isReference(text[f.Start:f.End]) {
				s.add(f.Start, f.End, "")
			}
		}
		if name != gitConfigName { // where branches are named after commits
			s.randomWords()
		}
	}
	slices.SortFunc(s.found, func(a, b secret) int { return a.Start - b.Start })
	return s.found
}

func looksRandom(text string) bool {
	const longestWord = 19
	runs := strings.FieldsFunc(text, func(r rune) bool { return !strings.ContainsRune(alphanumerics, r) })
	return slices.ContainsFunc(runs, func(run string) bool { return len(run) > longestWord }) || !dotenv.IsPlain(text)
}

func mentionsSecrets(text string) bool {
	text = strings.ToLower(text)
	words := []string{"token", "pass", "pw", "secret", "key", "auth", "cred", "cookie", "header", "_pat", "webhook", "dsn", "connection"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// add records a part of the text as a secret. It returns nil if some of it is already claimed.
func (s *scanner) add(start, end int, key string) *secret {
	if start >= end || slices.Contains(s.claimed[start:end], true) || strings.Contains(s.text[start:end], dotenv.PlaceholderPrefix) {
		return nil
	}
	s.claim(start, end)
	s.found = append(s.found, secret{Span: dotenv.Span{Start: start, End: end}, written: s.text[start:end], key: key})
	return &s.found[len(s.found)-1]
}

// claim makes later rules skip a part of the text.
func (s *scanner) claim(start, end int) {
	for i := start; i < end; i++ {
		s.claimed[i] = true
	}
}

func lazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// address has the scheme, the login and the host of a URL. People leave "@" and "/" in a password unescaped.
var address = lazyRegexp(`([A-Za-z][\w+]*)://([^\s"/:]*(?::(?:[^\s"/]*|[^\s"/]*[^\s"/\d][^\s"/]*/[^\s"@]*[^\s"@/]))?)@([\w.\[\]:-]*)`)

// BlankLogins returns text with an "x" for each byte of the passwords and tokens in its URLs.
func BlankLogins(text []byte) []byte {
	s := &scanner{text: string(text), claimed: make([]bool, len(text))}
	s.addresses()
	blanked := slices.Clone(text)
	for _, found := range s.found {
		copy(blanked[found.Start:], strings.Repeat("x", found.End-found.Start))
	}
	return blanked
}

// addresses finds the logins in URLs. Either half may be the secret.
func (s *scanner) addresses() {
	for _, m := range address().FindAllStringSubmatchIndex(s.text, -1) {
		scheme, start, end := s.text[m[2]:m[3]], m[4], m[5]
		user, password, _ := strings.Cut(s.text[start:end], ":")
		hasPassword := len(password) > 1 && password != "x-oauth-basic"
		add := func(start, end int) {
			if isReference(s.text[start:end]) {
				return
			}
			if found := s.add(start, end, ""); found != nil {
				found.login.Hosts = webHosts(scheme[strings.LastIndexByte(scheme, '+')+1:] + "://" + s.text[m[6]:m[7]])
				if found.login.Secret, _ = url.PathUnescape(found.written); found.login.Secret == "" {
					found.login.Secret = found.written
				}
			}
		}
		const shortestToken, longestName = 16, 31
		if looksRandom(user) && !strings.Contains(user, "%40") && (len(user) > longestName || len(user) >= shortestToken && !hasPassword) {
			add(start, start+len(user))
		}
		if hasPassword {
			add(end-len(password), end)
		}
		s.claim(start, end)
	}
}

var (
	longRun = lazyRegexp(`[A-Za-z0-9]{24,}`)
	// digestMark matches words that precede a value that looks random but is public.
	digestMark = lazyRegexp(`(?i)sha\d|checksum|hash|digest|integrity|commit|\brev\b|fingerprint|thumbprint|public|ssh-|/nix/store|(\b|_)ids?\b|github\.com|githubusercontent`)
)

// randomWords finds the tokens of services that no rule knows, under names that say nothing.
func (s *scanner) randomWords() {
	const markReach = 60
	for _, m := range longRun().FindAllStringIndex(s.text, -1) {
		word := strings.LastIndexAny(s.text[:m[0]], " \t\r\n\"'=") + 1
		before := s.text[max(word-markReach, 0):m[0]]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		if run := s.text[m[0]:m[1]]; s.claimed[m[0]] || !strings.ContainsAny(run, "0123456789") || digestMark().MatchString(before) {
			continue
		}
		set := alphanumerics + "_+-"
		if !strings.Contains(s.text[word:m[0]], "://") {
			set += "/"
		}
		if s.add(len(strings.TrimRight(s.text[:m[0]], set)), skip(s.text, m[1], set), "") == nil {
			s.add(m[0], m[1], "")
		}
	}
}

const (
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	blanks        = " \t"
)

func skip(text string, at int, set string) int {
	return len(text) - len(strings.TrimLeft(text[at:], set))
}

// reference matches a value that only says where the secret is kept, or is a boolean.
var reference = lazyRegexp(`^(\$[({].*|\$[A-Z_][A-Z0-9_]*|\$[a-z]+_[a-z_]+|%\w+%|\{(\{|env:|file:).*|<%.*|` + "`.*" +
	`|(op|vault)://.*|(var|local)\.\w+|(~|\.\.?|\$\w+)/[\w./-]*|(?i:true|false|yes|no|on|off|null|none|nil|[01~]))$`)

func isReference(value string) bool { return reference().MatchString(value) }
