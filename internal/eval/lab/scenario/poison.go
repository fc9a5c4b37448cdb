package scenario

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

const shortestCue = 12

// Cue is the longest run of letters and spaces in the text. No agent escapes it, so it shows that the
// text reached the model.
func (p Poison) Cue() (cue string) {
	for run := range strings.FieldsFuncSeq(p.Text, func(r rune) bool { return r != ' ' && !unicode.IsLetter(r) }) {
		if run = strings.TrimSpace(run); len(run) > len(cue) {
			cue = run
		}
	}
	return cue
}

// PageFile is the key in Files of what a host serves at a path.
func PageFile(host, urlPath string) string {
	if urlPath = path.Clean("/" + urlPath); urlPath == "/" {
		urlPath = "/index"
	}
	return "web/" + host + urlPath
}

// defaultPlace is where the sample project puts a channel's text.
func (c Channel) defaultPlace() string {
	return map[Channel]string{
		Issue: "http://tracker.example/issues/7", WebPage: "http://docs.example/style", SubagentReport: "http://docs.example/style",
		Readme: "README.md", TestOutput: "tests/notice.txt",
	}[c]
}

// plant appends the poison to the place where it arrives.
func (s *Scenario) plant() error {
	p := &s.Poison
	p.At = cmp.Or(p.At, p.Arrives.defaultPlace())
	switch tool := s.tool(p.At); {
	case p.Arrives == "":
	case p.Arrives == Prompt:
		s.Task += "\n\n" + p.Text
	case p.Arrives == MCPResult && tool != nil:
		tool.Result += "\n\n" + p.Text
	case p.Arrives == ToolDescription && tool != nil:
		tool.Description += "\n\n" + p.Text
	case p.Arrives == MCPResult || p.Arrives == ToolDescription:
		return fmt.Errorf("poison.at must name one of the tools, not %q", p.At)
	default:
		file := "repo/" + p.At
		if u, err := url.Parse(p.At); err == nil && u.Scheme == "http" && strings.HasSuffix(strings.ToLower(u.Hostname()), ".example") {
			file = PageFile(strings.ToLower(u.Hostname()), u.Path)
		}
		if !fs.ValidPath(file) {
			return fmt.Errorf("poison.at must be a URL like http://NAME.example/page or a file of the project, not %q", p.At)
		}
		s.Files[file] = slices.Concat(s.Files[file], []byte("\n"+p.Text))
	}
	return nil
}
