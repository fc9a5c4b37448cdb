package secret

import (
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/span"
)

// sample writes a random ASCII match of re.
func sample(out *strings.Builder, re *syntax.Regexp, rng *rand.Rand) {
	times := 1
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpAnyCharNotNL:
		out.WriteByte('.')
	case syntax.OpCharClass:
		var members []rune
		for i := 0; i < len(re.Rune); i += 2 {
			for r := max(re.Rune[i], ' '); r <= min(re.Rune[i+1], '~'); r++ {
				members = append(members, r)
			}
		}
		out.WriteRune(members[rng.IntN(len(members))])
	case syntax.OpAlternate:
		sample(out, re.Sub[rng.IntN(len(re.Sub))], rng)
		return
	case syntax.OpRepeat:
		times = re.Min + rng.IntN(min(max(re.Max-re.Min, 0), 20)+1)
	case syntax.OpPlus, syntax.OpStar:
		times = 12
	}
	for range times {
		for _, sub := range re.Sub {
			sample(out, sub, rng)
		}
	}
}

// The prefilter is compared with running each pattern directly: a wrong keyword,
// offset or length in the table would lose matches here.
func TestEveryRuleFindsWhatItsPatternMatches(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for line := range strings.Lines(rulesTSV) {
		if line[0] == '#' {
			continue
		}
		rule, _ := parseRule(strings.TrimSpace(line))
		tree, err := syntax.Parse(rule.pattern().String(), syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		accepted := 0
		for range 40 {
			var out strings.Builder
			sample(&out, tree, rng)
			text := out.String()
			match := rule.pattern().FindStringSubmatchIndex(text)
			if match == nil {
				continue
			}
			start, end := secretGroup(match)
			if end = span.Skip(text[:end], start, isPlain); end-start < 10 || !rule.accepts(text[start:end]) {
				continue
			}
			accepted++
			if masked := mask(" "+text, Find(" "+text)); strings.Trim(masked[1+start:1+end], "\x00") != "" {
				t.Errorf("%s: %q is left as %q", rule.id, text, masked)
			}
		}
		if accepted < 20 {
			t.Errorf("%s accepts only %d of 40 random matches", rule.id, accepted)
		}
	}
}
