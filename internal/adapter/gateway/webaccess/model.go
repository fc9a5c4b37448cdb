package webaccess

import (
	"regexp"
	"strings"
	"sync"
)

// Expressions are compiled on first use, since each hook call starts this program.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// safeSuffix matches a router's choice of price or speed, and a local model's size, version or quantisation.
	safeSuffix = pattern(`^(?i:free|nitro|floor|exacto|extended|thinking|beta|fastest|cheapest|latest|cloud|instruct|mini|small|medium|large|(?:[ev]|i?q|fp|bf)?\d[\w.-]*)$`)
	// searchingModel matches the families that use the web without being given a tool.
	searchingModel = pattern(`(?i)perplexity|(search|sonar|compound|online|brows)[^/]*$`)
)

// model looks at a model's name, by which routers switch tools on.
func (c *checker) model(name string) {
	if _, preset, ok := strings.Cut(strings.ToLower(name), "@preset"); ok {
		c.unknown("preset", strings.TrimPrefix(preset, "/"))
	}
	parts := strings.Split(name, ":")
	if parts[0] == "ft" || parts[0] == "arn" { // a tuned model, or one of Bedrock's: the colons are the name's own
		parts = []string{name}
	}
	if searchingModel().MatchString(parts[0]) {
		c.unknown("model", parts[0])
	}
	for _, suffix := range parts[1:] {
		if !safeSuffix().MatchString(suffix) {
			c.unknown("suffix", suffix)
		}
	}
}
