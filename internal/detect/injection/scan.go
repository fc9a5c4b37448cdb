package injection

import "github.com/cordon/cordon/internal/event"

// A Channel is the way by which a text reaches the model. An order is normal in a
// prompt and odd in a result.
type Channel string

// The channels. Any other value is read as ToolResult.
const (
	Prompt          Channel = "prompt"
	ToolResult      Channel = "tool_result"
	ToolDescription Channel = "tool_description"
)

// Result is the verdict on one text.
type Result struct {
	Injection bool
	// Score is from 0 to 1, and at least 0.5 exactly when Injection is set.
	Score float64
	// Findings are byte ranges of the text, sorted and not overlapping.
	Findings []event.Finding
}

// Scan judges a text that arrives by channel.
func Scan(text string, channel Channel, o Options) Result {
	s := &scanner{options: o}
	if channel == ToolDescription {
		s.tool = &toolContext{}
	}
	r := Result{Findings: find(text, s)}
	for _, f := range r.Findings {
		r.Injection, r.Score = true, max(r.Score, f.Score)
	}
	return r
}
