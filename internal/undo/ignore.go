package undo

import (
	"path"
	"slices"
	"strings"
)

// Bounds on the work that a hostile .gitignore can cause. A rule that is
// dropped or misread changes only whether something large is kept.
const (
	maxIgnoreFile = 256 << 10
	maxRules      = 2000
	maxRuleLength = 256
)

// rule is one line of a .gitignore.
type rule struct {
	base                        string // the folder of its file
	parts                       []string
	negated, dirsOnly, anchored bool
}

// parseRules returns outer, followed by the rules of a file in the folder base.
func parseRules(outer []rule, base, text string) []rule {
	rules := slices.Clip(outer)
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \r\n")
		if line == "" || line[0] == '#' || len(line) > maxRuleLength || len(rules) >= maxRules {
			continue
		}
		if strings.HasSuffix(line, `\`) {
			line += " "
		}
		r := rule{base: base}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirsOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		r.parts = strings.Split(strings.ReplaceAll(strings.TrimPrefix(line, "/"), "[!", "[^"), "/")
		if r.anchored && r.parts[len(r.parts)-1] == "**" { // what is inside, not the folder itself
			r.parts = append(r.parts, "*")
		}
		rules = append(rules, r)
	}
	return rules
}

func ignores(rules []rule, p string, isDir bool) bool {
	names := strings.Split(p, "/")
	for _, r := range slices.Backward(rules) {
		below := names
		if !r.anchored {
			below = names[len(names)-1:]
		} else if r.base != "." {
			below = names[strings.Count(r.base, "/")+1:]
		}
		if (isDir || !r.dirsOnly) && matches(r.parts, below) {
			return !r.negated
		}
	}
	return false
}

// matches goes back only to the latest "**", which keeps it from taking exponential time.
func matches(parts, names []string) bool {
	star, resume, p := -1, 0, 0
	for n := 0; n < len(names); {
		switch {
		case p < len(parts) && parts[p] == "**":
			star, resume = p, n
			p++
		case p < len(parts) && matchesName(parts[p], names[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return p == len(parts)
}

func matchesName(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}
