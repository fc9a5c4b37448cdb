package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/firewall/effect"
)

// noteUnknownAgent tells the user what a command without a profile lacks, if it may be an
// agent: the firewall does not know it as a program, and it has a model key, or keys or settings under its own name.
func (p *plan) noteUnknownAgent() error {
	name := filepath.Base(p.Args[0])
	if p.agent.Name != "" || name == filepath.Base(p.self) || strings.Contains(p.Args[0], "/") && p.isProjectFile(p.Args[0]) {
		return nil
	}
	var lacks []string
	ownPrefix := strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_"
	for _, variable := range p.removed {
		if strings.HasPrefix(variable, ownPrefix) && strings.HasSuffix(variable, "_KEY") && !p.isBrokered(variable) {
			lacks = append(lacks, variable)
		}
	}
	hasKey := len(lacks) > 0 || len(p.model) > 0
	for _, variable := range p.agents.KeyVariables() {
		if slices.Contains(p.removed, variable) && !p.isBrokered(variable) && !slices.Contains(lacks, variable) {
			lacks, hasKey = append(lacks, variable), true
		}
	}
	hasSettings := false
	for _, dir := range []string{"." + name, ".config/" + name} {
		if mentionsModel(filepath.Join(p.realHome, dir)) {
			lacks, hasSettings = append(lacks, "~/"+dir), true
		}
	}
	if !hasSettings && (!hasKey || isSystemProgram(name)) || effect.KnowsProgram(name) {
		return nil
	}
	firewall := "the firewall sees none of its tool calls"
	if len(p.model) > 0 {
		firewall = "the firewall must guess what its tools do"
	}
	if len(lacks) == 0 {
		lacks = []string{"your settings for it"}
	}
	p.notes = append(p.notes, fmt.Sprintf("if %s is an agent, it lacks %s, and %s: write its agent profile in %s (docs/reference/agent-profiles.md)",
		name, some(lacks), firewall, filepath.Join(p.Dirs.AgentsDir(), name+".yaml")))
	return nil
}

func (p *plan) isProjectFile(path string) bool {
	return !filepath.IsAbs(path) || safefile.Within(safefile.Resolve(path), p.Workspace)
}

func (p *plan) isBrokered(variable string) bool {
	return slices.ContainsFunc(p.credentials, func(c egress.Credential) bool { return c.Secret == p.getenv(variable) })
}

// isSystemProgram is false for a link that a package manager made there.
func isSystemProgram(name string) bool {
	real, err := filepath.EvalSymlinks("/usr/bin/" + name)
	return err == nil && filepath.Dir(real) == "/usr/bin"
}

// mentionsModel tells an agent's folder of settings from another program's.
func mentionsModel(dir string) bool {
	const most = 20
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !slices.Contains([]string{".json", ".jsonc", ".yaml", ".yml", ".toml"}, filepath.Ext(e.Name()))
	})
	return slices.ContainsFunc(entries[:min(len(entries), most)], func(e os.DirEntry) bool {
		content, _ := safefile.Head(filepath.Join(dir, e.Name()), 64<<10)
		return strings.Contains(strings.ToLower(string(content)), "model")
	})
}
