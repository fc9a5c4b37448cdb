package claude

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/safefile"
)

// Claude Code shows the model some files without a tool call, and tells a hook
// their names at most. The adapter reads them and reports them as results.
const (
	maxFileBytes = 256 << 10
	maxFiles     = 32
)

func (p *payload) instructions() []event.Event { return p.read(p.File) }

// attachments reads what a prompt pulls in by /command and by @path.
func (p *payload) attachments() (events []event.Event) {
	if rest, ok := strings.CutPrefix(p.Prompt, "/"); ok && strings.TrimSpace(rest) != "" {
		events = p.skill(strings.Fields(rest)[0])
	}
	if !strings.Contains(p.Prompt, "@") {
		return events
	}
	var paths []string
	for _, match := range regexp.MustCompile(`(?:^|\s)@(?:"([^"]+)"|([^\s#]+))`).FindAllStringSubmatch(p.Prompt, -1) {
		name := match[1] + match[2]
		paths = append(paths, name, strings.TrimRight(name, `.,;:!?)]'"`))
	}
	return append(events, p.read(paths...)...)
}

// skill reads a skill or command of the user or the project. Plugins' are not found.
func (p *payload) skill(name string) []event.Event {
	name = strings.ReplaceAll(name, ":", "/")
	if !filepath.IsLocal(name) {
		return nil
	}
	var paths []string
	for _, dir := range []string{configDir(), filepath.Join(p.workspace, ".claude")} {
		paths = append(paths, filepath.Join(dir, "skills", name, "SKILL.md"), filepath.Join(dir, "commands", name+".md"))
	}
	return p.read(paths...)
}

// read skips what is not a readable text file.
func (p *payload) read(paths ...string) (events []event.Event) {
	for _, path := range paths {
		path = p.absolute(path)
		if len(events) == maxFiles || slices.ContainsFunc(events, func(e event.Event) bool { return e.Source.Path == path }) {
			continue
		}
		content, err := safefile.Head(path, maxFileBytes)
		if err != nil || isBinary(content) {
			continue
		}
		events = append(events, event.Event{
			Kind: event.ToolResult, Tool: "Read", Agent: p.Agent, Content: string(content),
			CallID: "attachment", // so that it is not taken for the result of a real call
			Source: event.Source{Kind: event.FromFile, Path: path},
		})
	}
	return events
}

// isBinary does not go by a NUL, which is easy to plant in a text.
func isBinary(content []byte) bool {
	return len(bytes.ToValidUTF8(content, nil)) < len(content)*3/4
}

func (p *payload) absolute(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(p.Dir, path)
}
