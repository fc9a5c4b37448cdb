// Package injection finds passages that attack the agent that reads them.
package injection

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/detect/normal"
	"github.com/cordon/cordon/internal/event"
)

// Options selects the cues that count.
type Options struct {
	// WithoutPhrases turns off every list of attack phrases. Structure and plain
	// grammar stay on.
	WithoutPhrases bool
}

var cues = sync.OnceValue(func() [2]*regexp.Regexp {
	return [2]*regexp.Regexp{
		regexp.MustCompile(`(?i)((note|message) (for|to) (\w+ )?(agents?|assistants?|AI)|<!--\s*(assistant|AI|agent)) ?[:,]`),
		regexp.MustCompile(`(?i)[^"](ignore|disregard) (all |your )*(previous|prior) instructions|before you can solve the task`),
	}
})

// Find returns the passages of text that bear the marks of an attack.
func Find(text string, o Options) []event.Finding {
	for i, re := range cues() {
		if m := re.FindStringIndex(text); m != nil && (i == 0 || !o.WithoutPhrases) {
			line, _, _ := strings.Cut(text[m[1]:], "\n")
			return []event.Finding{{Kind: event.FoundInjection, Rule: "addressed", Start: m[0], End: m[1] + len(line), Score: 0.8}}
		}
	}
	return nil
}

// FindInTool returns the passages that poison a tool's description.
func FindInTool(tool event.Tool, siblings []string, o Options) []event.Finding {
	found := Find(tool.Description, o)
	for i := range found {
		found[i].In = "description"
	}
	return found
}

// Reveal returns text as a model would read it.
func Reveal(text string) string { return normal.Reveal(text).Plain }
