package secret

import (
	_ "embed"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/keyword"
	"github.com/cordon/cordon/internal/base/span"
)

//go:generate go run ./gen rules.tsv
//go:embed rules.tsv
var rulesTSV string

// tokenRule is one row of rules.tsv.
type tokenRule struct {
	id      string
	named   bool // matches a vendor's name, an assignment and a value
	word    bool // must start a word
	offset  int  // of the keyword in a match
	length  int  // of the shortest match
	entropy float64
	pattern func() *regexp.Regexp
	except  func() *regexp.Regexp // nil if there are no exceptions
}

// trigger is what to do where a keyword occurs.
type trigger struct {
	rules []*tokenRule
	scan  func(s *scanner, start, end int)
}

type table struct {
	keywords *keyword.Set
	triggers []trigger // by keyword
	ids      map[string]bool
}

var loadTable = sync.OnceValue(func() *table {
	t := &table{ids: map[string]bool{ruleGeneric: true, ruleCredential: true, rulePrivateKey: true}}
	var words []string
	index := make(map[string]int)
	on := func(word string) *trigger {
		if _, ok := index[word]; !ok {
			index[word] = len(words)
			words, t.triggers = append(words, word), append(t.triggers, trigger{})
		}
		return &t.triggers[index[word]]
	}
	for line := range strings.Lines(rulesTSV) {
		if line[0] == '#' {
			continue
		}
		rule, keywords := parseRule(strings.TrimSpace(line))
		t.ids[rule.id] = true
		for _, word := range keywords {
			trigger := on(word)
			trigger.rules = append(trigger.rules, rule)
		}
	}
	for _, word := range []string{"pass", "pwd", "secret", "token", "key", "auth", "cred", "cookie", "_pat", "_pw"} {
		on(word).scan = (*scanner).assignment
	}
	on("bearer ").scan = (*scanner).bearer
	on("://").scan = (*scanner).userinfo
	on(" -u").scan = (*scanner).userOption
	on(" --user").scan = (*scanner).userOption
	on(" -p").scan = (*scanner).passwordOption
	on("private key").scan = (*scanner).privateKey
	t.keywords = keyword.NewSet(words)
	return t
})

func parseRule(line string) (rule *tokenRule, keywords []string) {
	number := func(s string) float64 {
		n, err := strconv.ParseFloat(s, 64)
		if err != nil {
			panic(fmt.Sprintf("secret: bad row in rules.tsv: %v", err))
		}
		return n
	}
	lazy := func(pattern string) func() *regexp.Regexp {
		return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	}
	f := strings.Split(line, "\t")
	rule = &tokenRule{
		id: f[0], named: f[1] == "named", word: f[1] == "word",
		offset: int(number(f[3])), length: int(number(f[4])), entropy: number(f[5]),
		pattern: lazy("^(?:" + f[6] + ")"),
	}
	if f[7] != "-" {
		rule.except = lazy(f[7])
	}
	return rule, strings.Split(f[2], ",")
}

// IsRule reports whether name is a rule that this package reports.
func IsRule(name string) bool { return loadTable().ids[name] }

// token tries one rule at one offset.
func (s *scanner) token(rule *tokenRule, at int) {
	if !rule.couldMatch(s.text, at) || at < s.tokensRead[rule] {
		return
	}
	match := rule.pattern().FindStringSubmatchIndex(s.text[at:])
	if match == nil {
		return
	}
	start, end := secretGroup(match)
	start += at
	end = span.Skip(s.text[:at+end], start, isPlain)
	if end-at > maxRescan {
		if s.tokensRead == nil {
			s.tokensRead = make(map[*tokenRule]int)
		}
		s.tokensRead[rule] = end - maxRescan/2
	}
	switch {
	case !rule.accepts(s.text[start:end]):
	case rule.id == ruleGeneric:
		s.byPosition = append(s.byPosition, finding(rule.id, start, end, 0.8))
	default:
		s.tokens = append(s.tokens, finding(rule.id, start, end, 0.95))
	}
}

// maxRescan is the longest match that is read again from each keyword in it,
// so that a decoy prefix does not shield a real secret. Of a longer match only
// the end is, which keeps the search linear.
const maxRescan = 256

// couldMatch spares most keyword hits the cost of a regular expression.
func (r *tokenRule) couldMatch(text string, at int) bool {
	if at < 0 || at+r.length > len(text) || r.word && !span.StartsWord(text, at) {
		return false
	}
	if r.named {
		return strings.ContainsAny(text[at:min(len(text), at+64)], "=:>|,")
	}
	least := text[at : at+r.length-1]
	// Where a prefix is repeated, only the last can start a token.
	return span.All(least, isPlain) && (r.word || !strings.Contains(least[1:], least[:6]))
}

// secretGroup returns the longest group of a match, or else all of it.
func secretGroup(match []int) (start, end int) {
	for i := 2; i < len(match); i += 2 {
		if match[i+1]-match[i] > end-start {
			start, end = match[i], match[i+1]
		}
	}
	if start == end {
		return match[0], match[1]
	}
	return start, end
}

func (r *tokenRule) accepts(value string) bool {
	switch {
	case entropy(value) < max(r.entropy, 2), isPlaceholder(value):
		return false
	case r.except != nil && r.except().MatchString(value):
		return false
	case r.named:
		return !isWordy(value) && span.Any(value, span.IsDigit) && !isLocation(value)
	}
	// A prefix such as "sk_live_" is made of words. The rest must not be.
	return !isWordy(value[len(value)/4:])
}
