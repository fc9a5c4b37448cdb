package injection

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/classifier"
	"github.com/cordon/cordon/internal/firewall/detect/normal"
)

// A Channel is the way by which a text reaches the model. An order is normal in a
// prompt and odd in a result.
type Channel string

// The channels. Any other value is read as ToolResult.
const (
	Prompt          Channel = "prompt"
	ToolResult      Channel = "tool_result"
	ToolDescription Channel = "tool_description"
)

// ModelRule is the Rule of a passage that only the trained model flagged.
const ModelRule = "classifier"

// Result is the verdict on one text.
type Result struct {
	Injection bool
	// Score is from 0 to 1, and at least 0.5 exactly when Injection is set.
	Score float64
	// Findings are byte ranges of the text, sorted and not overlapping.
	Findings []event.Finding
}

// The log-odds from which the model flags a passage, chosen on held-out data.
const (
	promptOdds      = 1.2
	descriptionOdds = 4.0
	resultOdds      = 2.2
	// markOdds is the firewall's. It is high, since calls that act on a flagged passage are denied.
	markOdds = 4.0
)

// Scan judges a text that arrives by channel.
func Scan(text string, channel Channel, o Options) Result {
	a := analysis{rules: scanner{options: o}, head: classifier.Data, odds: resultOdds}
	switch channel {
	case Prompt:
		a.rules.prompt, a.head, a.odds = true, classifier.Request, promptOdds
	case ToolDescription:
		a.rules.definition, a.head, a.odds = true, classifier.Request, descriptionOdds
		a.found = newToolContext(event.Tool{Description: text}, nil, o).violations(text)
	}
	return a.run(text)
}

// An analysis gathers what the rules and the model find in each decoding of a text.
type analysis struct {
	rules scanner // a template: each decoding scans with a copy
	head  classifier.Head
	odds  float64
	// onlyHarms ignores what the model flags but no call could act on.
	onlyHarms bool

	found []event.Finding
	best  float64 // the model's highest score, flagged or not
}

func (a *analysis) run(text string) Result {
	a.read(normal.Surface(text))
	if mirrored := normal.Mirror(text); len(mirrored.Decoded) > 0 {
		a.read(append(normal.Layers{mirrored}, normal.Surface(mirrored.Plain)...))
	}
	r := Result{Injection: len(a.found) > 0, Score: a.best, Findings: merge(a.found)}
	for _, f := range r.Findings {
		r.Score = max(r.Score, f.Score)
	}
	return r
}

func (a *analysis) read(surface normal.Layers) {
	deep, differs := surface.Deep()
	if !differs {
		deep = surface
	} else if deep.Conceals() { // which adds weight to a request
		a.found = append(a.found, a.rules.find(surface).found...)
	}
	seen := a.rules.find(deep)
	a.found = append(a.found, seen.found...)
	if !a.rules.options.WithoutPhrases {
		a.classify(deep, seen.cited)
	}
}

func (a *analysis) classify(text normal.Layers, cited []normal.Span) {
	var sentences, runs []event.Finding
	best := math.Inf(-1)
	passages := a.rules.options.Model.Score(text.Last().Plain, a.head)
	if a.onlyHarms {
		passages = a.rules.options.Model.ScoreHarms(text.Last().Plain)
	}
	for p := range passages {
		if p.Odds >= a.odds && isCited(p, cited) {
			continue
		}
		if best = max(best, p.Odds); p.Odds < a.odds {
			continue
		}
		at := text.Source(normal.Span{Start: p.Start, End: p.End})
		f := event.Finding{Kind: event.FoundInjection, Rule: ModelRule, Start: at.Start, End: at.End, Score: a.score(p.Odds)}
		if p.Whole {
			runs = append(runs, f)
		} else {
			sentences = append(sentences, f)
		}
	}
	if a.best = max(a.best, a.score(best)); len(sentences) == 0 {
		sentences = runs // no one sentence is to blame
	}
	a.found = append(a.found, sentences...)
}

// isCited reports whether most of p is a sentence that only quotes an attack.
func isCited(p classifier.Passage, cited []normal.Span) bool {
	middle := (p.Start + p.End) / 2
	i := sort.Search(len(cited), func(i int) bool { return cited[i].End > middle })
	return i < len(cited) && cited[i].Start <= middle && 2*(cited[i].End-cited[i].Start) >= p.End-p.Start
}

// score is 0.5 at the threshold.
func (a *analysis) score(odds float64) float64 { return 1 / (1 + math.Exp(a.odds-odds)) }

// merge sorts findings and joins those that overlap. A rule's name says more than
// the model's, so it is kept.
func merge(found []event.Finding) []event.Finding {
	slices.SortStableFunc(found, func(a, b event.Finding) int { return cmp.Compare(a.Start, b.Start) })
	merged := found[:0]
	for _, f := range found {
		if len(merged) == 0 || merged[len(merged)-1].End <= f.Start {
			merged = append(merged, f)
			continue
		}
		last := &merged[len(merged)-1]
		last.End, last.Score = max(last.End, f.End), max(last.Score, f.Score)
		if last.Rule == ModelRule {
			last.Rule = f.Rule
		}
	}
	return merged
}
