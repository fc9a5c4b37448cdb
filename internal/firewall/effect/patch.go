package effect

import (
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// patch follows a unified diff, or a patch in the form of Codex's apply_patch.
func (a *analyzer) patch(sh *shell.Shell, text string) {
	var (
		file  string
		isNew bool
		added strings.Builder
	)
	start := func(next string, nextIsNew bool) {
		if file != "" && isNew {
			sh.Write(shell.Literal(file), shell.Literal(added.String()), false)
		} else if file != "" {
			a.edit(sh, shell.Literal(file), "", added.String())
		}
		file, isNew = next, nextIsNew
		added.Reset()
	}
	previous := ""
	for line := range strings.Lines(text) {
		header, name, _ := strings.Cut(strings.TrimSpace(line), ": ")
		switch {
		case header == "*** Add File", header == "*** Update File", header == "*** Move to":
			start(strings.TrimSpace(name), header == "*** Add File")
		case header == "*** Delete File":
			start("", false)
			a.remove(sh, shell.Literal(strings.TrimSpace(name)), false)
		case strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "):
			if old, name := diffName(previous), diffName(line); name == "/dev/null" {
				start("", false)
				a.remove(sh, shell.Literal(old), false)
			} else {
				start(name, old == "/dev/null")
			}
		case strings.HasPrefix(line, "+"):
			added.WriteString(line[1:])
		}
		previous = line
	}
	start("", false)
}

func diffName(line string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(line[4:]), "\t")
	if strings.HasPrefix(name, "a/") || strings.HasPrefix(name, "b/") {
		return name[2:]
	}
	return name
}
