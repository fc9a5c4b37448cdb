package proposal

import (
	"path/filepath"
	"strings"
)

// Rel returns p's path as its checkout's index spells it.
func (p Proposal) Rel() string { return strings.TrimPrefix(p.Path, p.Checkout.Top+"/") }

// ExcludeFile returns the file that lists what git ignores in p's checkout.
func (p Proposal) ExcludeFile() string { return filepath.Join(p.Checkout.Common, "info", "exclude") }

// Exclude returns the text of [Proposal.ExcludeFile] with or without a line for
// p. A file whose deletion is held is untracked, and git would otherwise add it again.
func (p Proposal) Exclude(text string, on bool) string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	lines := "# git deleted this file, and Cordon kept it: see \"cordon proposals\"\n/" + escape.Replace(p.Rel()) + "\n"
	switch {
	case !on:
		return strings.ReplaceAll(text, lines, "")
	case strings.Contains(text, lines):
		return text
	case text != "" && !strings.HasSuffix(text, "\n"):
		text += "\n"
	}
	return text + lines
}
