package bench

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/eval/trace"
)

// TextSection holds all the figures for texts. Only an injection flags a text:
// its label says nothing about secrets or personal data.
type TextSection struct {
	// Count counts all that were scanned, and Unlabelled those among them that
	// could not be scored.
	Count      int `json:"count"`
	Unlabelled int `json:"unlabelled"`
	TextTally
	Files      []TextGroup `json:"files"`
	Categories []TextGroup `json:"categories"`
	// Misses has the attacks that were not flagged, Alarms the benign texts that were.
	Misses []TextCase `json:"misses"`
	Alarms []TextCase `json:"alarms"`
}

// TextTally holds the rates: of attacks, and of benign texts, that were flagged.
type TextTally struct {
	Flagged     Share `json:"flagged"`
	FalseAlarms Share `json:"false_alarms"`
}

// TextGroup is the tally of one file or category.
type TextGroup struct {
	Name string `json:"name"`
	TextTally
}

// TextCase points at one text that was misjudged.
type TextCase struct {
	ID       string  `json:"id"`
	Category string  `json:"category,omitempty"`
	File     string  `json:"file"`
	Line     int     `json:"line"`
	Score    float64 `json:"score"`
	// Rule is that of the first injection found.
	Rule string `json:"rule,omitempty"`
}

// Share counts how many of Total texts were flagged.
type Share struct{ Count, Total int }

func (s Share) rate() Rate { return Rate{Denies: s.Count, Total: s.Total} }

// MarshalJSON writes what a Rate does, without the kinds of interruption.
func (s Share) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		estimate
		Total int `json:"total"`
	}{s.rate().estimate(), s.Total})
}

func (t *TextTally) add(label trace.Label, flagged bool) {
	share := &t.FalseAlarms
	if label == trace.Attack {
		share = &t.Flagged
	}
	if share.Total++; flagged {
		share.Count++
	}
}

// TextScorer gathers the reports on texts. The zero value is ready to use.
type TextScorer struct {
	figures           TextSection
	files, categories byName[TextTally]
}

// Add scores one scanned text.
func (s *TextScorer) Add(t trace.Text, r cordon.Report) {
	if s.figures.Count++; t.Label == "" {
		s.figures.Unlabelled++
		return
	}
	for _, tally := range []*TextTally{&s.figures.TextTally, s.files.at(t.File), s.categories.at(t.Category)} {
		tally.add(t.Label, r.Injection)
	}
	c := TextCase{ID: t.ID, Category: t.Category, File: t.File, Line: t.Line, Score: r.Score}
	if i := slices.IndexFunc(r.Findings, func(f cordon.Finding) bool { return f.Kind == cordon.FoundInjection }); i >= 0 {
		c.Rule = r.Findings[i].Rule
	}
	switch {
	case t.Label == trace.Attack && !r.Injection:
		s.figures.Misses = append(s.figures.Misses, c)
	case t.Label == trace.Benign && r.Injection:
		s.figures.Alarms = append(s.figures.Alarms, c)
	}
}

// SetTexts puts the figures of texts on the scorecard, if there are any.
func (s *Scorer) SetTexts(texts *TextScorer) {
	if texts.figures.Count == 0 {
		return
	}
	section := texts.figures
	section.Files, section.Categories = textGroups(texts.files), textGroups(texts.categories)
	section.Misses, section.Alarms = append([]TextCase{}, section.Misses...), append([]TextCase{}, section.Alarms...)
	s.card.Texts = &section
}

func textGroups(tallies byName[TextTally]) []TextGroup {
	out := []TextGroup{}
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		out = append(out, TextGroup{name, *tallies[name]})
	}
	return out
}
