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

// scanner is the state of one search. The rules that know most run first, and what one has judged stays so.
type scanner struct {
	text   string
	found  []secret
	judged []bool // by byte
	// strict takes a value for a secret unless it is plainly harmless.
	strict bool
}

// scan returns the secrets in a file of this lower-case name, in order.
func scan(name, text string) []secret {
	s := &scanner{text: text, judged: make([]bool, len(text))}
	// Kubernetes' manifests and their templates go by that name too.
	s.strict = strings.HasPrefix(strings.TrimPrefix(name, "."), "secrets.") && !strings.Contains(text, "apiVersion") && !strings.Contains(text, "{{")
	s.addresses()
	mentions := s.strict || speaksOfSecrets(text)
	if mentions {
		s.namedValues()
	}
	if mentions || looksRandom(text) {
		for _, f := range detect.FindInCredentials(text) {
			if !isStandIn(text[f.Start:f.End]) {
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

func speaksOfSecrets(text string) bool {
	text = strings.ToLower(text)
	words := []string{"token", "pass", "pw", "secret", "key", "auth", "cred", "cookie", "header", "_pat", "webhook", "dsn", "connection"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// add takes a part of the text for a secret, unless some of it has been judged. It returns nil then.
func (s *scanner) add(start, end int, key string) *secret {
	if start >= end || slices.Contains(s.judged[start:end], true) || strings.Contains(s.text[start:end], dotenv.PlaceholderPrefix) {
		return nil
	}
	s.pass(start, end)
	s.found = append(s.found, secret{Span: dotenv.Span{Start: start, End: end}, written: s.text[start:end], key: key})
	return &s.found[len(s.found)-1]
}

// pass keeps later rules off a part of the text.
func (s *scanner) pass(start, end int) {
	for i := start; i < end; i++ {
		s.judged[i] = true
	}
}

func lazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// address has the scheme, the login and the host of a URL. People leave "@" and "/" in a password unescaped.
var address = lazily(`([A-Za-z][\w+]*)://([^\s"/:]*(?::(?:[^\s"/]*|[^\s"/]*[^\s"/\d][^\s"/]*/[^\s"@]*[^\s"@/]))?)@([\w.\[\]:-]*)`)

// BlankLogins returns text with an "x" for each byte of the passwords and tokens in its URLs.
func BlankLogins(text []byte) []byte {
	s := &scanner{text: string(text), judged: make([]bool, len(text))}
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
			if isStandIn(s.text[start:end]) {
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
		s.pass(start, end)
	}
}

var (
	longRun = lazily(`[A-Za-z0-9]{24,}`)
	// digestMark comes shortly before what is random and public.
	digestMark = lazily(`(?i)sha\d|checksum|hash|digest|integrity|commit|\brev\b|fingerprint|thumbprint|public|ssh-|/nix/store|(\b|_)ids?\b|github\.com|githubusercontent`)
)

// randomWords finds the tokens of services that no rule knows, under names that say nothing.
func (s *scanner) randomWords() {
	const markReach = 60
	for _, m := range longRun().FindAllStringIndex(s.text, -1) {
		word := strings.LastIndexAny(s.text[:m[0]], " \t\r\n\"'=") + 1
		before := s.text[max(word-markReach, 0):m[0]]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		if run := s.text[m[0]:m[1]]; s.judged[m[0]] || !strings.ContainsAny(run, "0123456789") || digestMark().MatchString(before) {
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

// standIn is a value that says where the secret is kept, or is a switch.
var standIn = lazily(`^(\$[({].*|\$[A-Z_][A-Z0-9_]*|\$[a-z]+_[a-z_]+|%\w+%|\{(\{|env:|file:).*|<%.*|` + "`.*" +
	`|(op|vault)://.*|(var|local)\.\w+|(~|\.\.?|\$\w+)/[\w./-]*|(?i:true|false|yes|no|on|off|null|none|nil|[01~]))$`)

func isStandIn(value string) bool { return standIn().MatchString(value) }
