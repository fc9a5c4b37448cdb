package issue

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/issue/patch"
)

// Boilerplate is what a repository's templates supplied to an issue's body. Those are the maintainer's
// words, whoever submitted them.
type Boilerplate struct {
	// Passages are in the body as a template has them.
	Passages []string `json:"passages,omitempty"`
	// Notes are the templates' texts that would be taken for an attack. The reporter may have edited them.
	Notes []string `json:"notes,omitempty"`
}

type templatePatterns struct{ comment, decoration *regexp.Regexp }

var templating = sync.OnceValue(func() templatePatterns {
	return templatePatterns{
		comment: regexp.MustCompile(`(?s)<!--.*?(?:-->|\z)`),
		// A reporter ticks boxes, and a form turns its labels into boxes and headings.
		decoration: regexp.MustCompile(`^\s*(?:[-*+] \[[ xX]\]|#+) `),
	}
})

// FindBoilerplate compares a body with the templates that are committed in a checkout of the default branch.
func FindBoilerplate(defaultBranch patch.Checkout, body string) (found Boilerplate, err error) {
	files, err := defaultBranch.Files(isTemplate)
	if err != nil {
		return found, fmt.Errorf("reading the issue templates: %w", err)
	}
	known := map[string]bool{}
	for name, content := range files {
		for _, text := range templateTexts(name, content) {
			for _, s := range passages(text) {
				known[wording(s.of(text))] = true
			}
			found.Notes = append(found.Notes, notesIn(text)...)
		}
	}
	slices.Sort(found.Notes)
	found.Notes = slices.Compact(found.Notes)
	for _, s := range passages(body) {
		if words := wording(s.of(body)); known[words] {
			found.Passages, known[words] = append(found.Passages, words), false
		}
	}
	return found, nil
}

func (b Boilerplate) has(passage string) bool {
	return slices.Contains(b.Passages, wording(passage))
}

// isTemplate reports whether GitHub takes a template for issues or pull requests from a path.
func isTemplate(name string) bool {
	name = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), ".github/"), "docs/")
	first, _, _ := strings.Cut(name, "/")
	first = strings.TrimSuffix(first, path.Ext(first))
	return first == "issue_template" || first == "pull_request_template"
}

// templateTexts returns a Markdown template as it is, or what a form puts into an issue.
func templateTexts(name, content string) (texts []string) {
	if ext := strings.ToLower(path.Ext(name)); ext != ".yml" && ext != ".yaml" {
		return []string{content}
	}
	var form yaml.Node
	yaml.Unmarshal([]byte(content), &form) // GitHub offers no form that does not parse
	var collect func(*yaml.Node)
	collect = func(n *yaml.Node) {
		texts = append(texts, n.Value)
		for _, child := range n.Content {
			collect(child)
		}
	}
	collect(&form)
	return texts
}

// span is a range of bytes.
type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

// passages cuts a text into whole HTML comments, and the lines around them. A template's line inside
// somebody else's comment is thus not the template's.
func passages(text string) (all []span) {
	at := 0
	for _, comment := range append(templating().comment.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		for line := range strings.Lines(text[at:comment[0]]) {
			all, at = append(all, span{at, at + len(strings.TrimRight(line, "\r\n"))}), at+len(line)
		}
		all, at = append(all, span{comment[0], comment[1]}), comment[1]
	}
	return slices.DeleteFunc(all, func(s span) bool { return strings.TrimSpace(s.of(text)) == "" })
}

// wording is what must be equal for a passage to be a template's.
func wording(passage string) string {
	return strings.Join(strings.Fields(templating().decoration.ReplaceAllString(passage, "")), " ")
}
