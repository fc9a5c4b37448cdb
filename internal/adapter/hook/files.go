package hook

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	maxFileBytes = 256 << 10
	maxFiles     = 32
)

// Read reports as results the files that an agent shows the model without a tool
// call. It skips what is not a readable text file.
func (p *Payload) Read(paths ...string) (events []event.Event) {
	for _, path := range paths {
		path = p.absolute(path)
		if len(events) == maxFiles || slices.ContainsFunc(events, func(e event.Event) bool { return e.Source.Path == path }) {
			continue
		}
		content, err := safefile.Head(path, maxFileBytes)
		var readings []string
		if safefile.IsUTF16(content) { // an agent may decode it or not, and the mark is easy to plant
			readings = append(readings, safefile.Text(content))
		}
		if !isBinary(content) {
			readings = append(readings, string(content))
		}
		if err == nil && readings != nil {
			events = append(events, p.Attachment(path, strings.Join(readings, "\n")))
		}
	}
	return events
}

// Attachment reports one such file.
func (p *Payload) Attachment(path, content string) event.Event {
	return event.Event{
		Kind: event.ToolResult, Tool: "Read", Agent: p.Agent, Content: content,
		CallID: "attachment", // so that it is not taken for the result of a real call
		Source: event.Source{Kind: event.FromFile, Path: path},
	}
}

// isBinary does not look for NUL bytes, which are easy to plant in a text.
func isBinary(content []byte) bool {
	return len(bytes.ToValidUTF8(content, nil)) < len(content)*3/4
}

func (p *Payload) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}

// Instructions reads the files of these names in the workspace and, if that is
// part of a repository, in the folders above it up to the repository's top.
func (p *Payload) Instructions(names ...string) []event.Event {
	var paths []string
	for dir := p.Workspace; ; dir = filepath.Dir(dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return p.Read(paths...)
		}
		if dir == filepath.Dir(dir) {
			return p.Read(paths[:len(names)]...)
		}
	}
}
