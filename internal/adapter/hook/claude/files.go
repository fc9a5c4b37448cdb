package claude

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/event"
)

func instructions(p *hook.Payload) []event.Event { return p.Read(p.File) }

// attachments reads what a prompt pulls in by /command and by @path.
func attachments(p *hook.Payload) (events []event.Event) {
	if rest, ok := strings.CutPrefix(p.Prompt, "/"); ok && strings.TrimSpace(rest) != "" {
		events = skill(p, strings.Fields(rest)[0])
	}
	if !strings.Contains(p.Prompt, "@") {
		return events
	}
	var paths []string
	for _, match := range regexp.MustCompile(`(?:^|\s)@(?:"([^"]+)"|([^\s#]+))`).FindAllStringSubmatch(p.Prompt, -1) {
		name := match[1] + match[2]
		paths = append(paths, name, strings.TrimRight(name, `.,;:!?)]'"`))
	}
	return append(events, p.Read(paths...)...)
}

// skill reads a skill or command of the user or the project. Plugins' are not found.
func skill(p *hook.Payload, name string) []event.Event {
	name = strings.ReplaceAll(name, ":", "/")
	if !filepath.IsLocal(name) {
		return nil
	}
	var paths []string
	for _, dir := range []string{configDir(), filepath.Join(p.Workspace, ".claude")} {
		paths = append(paths, filepath.Join(dir, "skills", name, "SKILL.md"), filepath.Join(dir, "commands", name+".md"))
	}
	return p.Read(paths...)
}
