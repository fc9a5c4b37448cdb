// Package defuse takes the side effects out of Markdown that a model wrote:
// images, which a viewer fetches unasked and so carry data out, and on GitHub
// also mentions, closing keywords and hidden HTML. Code is left as it is.
//
// All functions take time linear in the length of the text.
package defuse

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

type imagePatterns struct{ inline, tag, styled, diagram *regexp.Regexp }

var patterns = sync.OnceValue(func() imagePatterns {
	return imagePatterns{
		// A well-formed inline image, or else just the opening of any image.
		inline:  regexp.MustCompile(`!\[(?:([\pL\pN ,.'_-]{0,200})\]\(([^\s()<>\[\]\\"'` + "`" + `]+)(?: "[\pL\pN ,.'_-]{0,200}")?\))?`),
		tag:     regexp.MustCompile(`<([a-zA-Z][^\s/<>]*)([\s/]?)`),
		styled:  regexp.MustCompile(`(?i)(?:style|background|\bon[a-z]+)\s*=`),
		diagram: regexp.MustCompile("^( *[`~]+)[ \t]*(?i:mermaid)"),
	}
})

// Images returns text without the images and HTML elements that a viewer would
// fetch, and how many it disarmed. An inline image stays if keep, which may be
// nil, accepts its address. Text with no image comes back unchanged.
func Images(text string, keep func(address string) bool) (string, int) {
	if !strings.Contains(text, "![") && !strings.Contains(text, "<") && !strings.Contains(text, "//") {
		return text, 0
	}
	d := imageDefuser{keep: keep}
	// A change can alter what counts as code, so the result is read again.
	for range 3 {
		before := d.count
		if text = d.pass(text, split(text, true).pieces); d.count == before {
			return text, d.count
		}
	}
	return d.pass(text, []piece{{text: text}}), d.count
}

type imageDefuser struct {
	keep  func(string) bool
	count int
}

func (d *imageDefuser) pass(text string, pieces []piece) string {
	// Without a target or a definition, as in Rust's vec![1], "![" is no image.
	lastTarget, defines := strings.LastIndex(text, "]("), strings.Contains(text, "]:")
	styled := patterns().styled.MatchString(text)
	var b strings.Builder
	at := 0
	for _, p := range pieces {
		switch {
		case p.code:
			b.WriteString(d.diagram(p.text, strings.Contains(p.text, "//") || p.cut && strings.Contains(text[at:], "//")))
		case defines || lastTarget > at:
			b.WriteString(d.elements(d.images(p.text), styled))
		default:
			b.WriteString(d.elements(p.text, styled))
		}
		at += len(p.text)
	}
	return b.String()
}

func (d *imageDefuser) images(prose string) string {
	return replace(patterns().inline, prose, func(m []string, _ int) string {
		alt, address := m[1], m[2]
		if address != "" && d.keep != nil && !strings.Contains(address, "&") && d.keep(address) { // "&" may start an entity
			return m[0]
		}
		switch d.count++; {
		case address == "":
			return `!\[`
		case alt == "":
			return "⟨image removed⟩"
		}
		return "⟨image removed: " + alt + "⟩"
	})
}

// elements escapes the tags that fetch something. If styled, any attribute might.
func (d *imageDefuser) elements(prose string, styled bool) string {
	fetching := []string{
		"img", "image", "picture", "source", "video", "audio", "track", "iframe", "frame", "object", "embed", "svg", "math",
		"link", "style", "script", "meta", "base", "input", "bgsound",
	}
	return replace(patterns().tag, prose, func(m []string, _ int) string {
		name, hasAttributes := strings.ToLower(m[1]), m[2] != ""
		if hasAttributes && (styled || slices.Contains(fetching, name)) || name == "style" || name == "script" || name == "svg" {
			d.count++
			return "&lt;" + m[0][1:]
		}
		return m[0]
	})
}

// diagram turns a Mermaid diagram that holds a URL into plain text, since diagrams can load images.
func (d *imageDefuser) diagram(code string, hasAddress bool) string {
	if m := patterns().diagram.FindStringSubmatch(code); m != nil && strings.Contains(code, "\n") && hasAddress {
		d.count++
		return m[1] + "text" + code[len(m[0]):]
	}
	return code
}

// replace calls with for each match, with its groups and its offset.
func replace(pattern *regexp.Regexp, text string, with func(groups []string, at int) string) string {
	var b strings.Builder
	done := 0
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		groups := make([]string, len(m)/2)
		for i := range groups {
			if m[2*i] >= 0 {
				groups[i] = text[m[2*i]:m[2*i+1]]
			}
		}
		b.WriteString(text[done:m[0]])
		b.WriteString(with(groups, m[0]))
		done = m[1]
	}
	return b.String() + text[done:]
}
