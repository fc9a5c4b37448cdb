package launch

import (
	"cmp"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/run/agentprofile"
)

// applyProfile does all that the agent's profile says.
func (p *plan) applyProfile() error {
	for _, r := range p.profile.Refused {
		if err := p.refuse(r.Why, r.Flags...); err != nil {
			return err
		}
	}
	p.force(p.profile.Env)
	p.prepend(p.profile.Args...)
	defer p.answerRequests() // after a login has set its own
	switch p.Agent {
	case "claude":
		return p.claude()
	case "codex":
		return p.codex()
	case "gemini":
		return p.gemini()
	}
	return p.agentWithoutHooks()
}

func (p *plan) agentWithoutHooks() error {
	files, err := p.readSettings()
	if err != nil {
		return err
	}
	if err := p.openModels(files); err != nil {
		return err
	}
	p.otherProviders()
	p.noteFirewall()
	p.fillFolders() // after the keys are known, so that no copy holds one
	if err := p.writeSettings(files); err != nil {
		return err
	}
	for _, file := range files {
		if file.content != nil && !file.KeysOnly && file.folder.Path != "." {
			f := p.newFollower(p.usersFolder(file.folder), file.folder.Path)
			f.settings(file.content, file.from)
			f.finish()
		}
	}
	return nil
}

// mainSettings is what the profile of an agent with hooks says of its settings, which its own code delivers.
func (p *plan) mainSettings() agentprofile.Settings { return p.profile.Folders[0].Settings[0] }

func (p *plan) forcedSettings() tree {
	forced, _ := parseTree("", p.mainSettings().Set) // a profile's is an object
	return forced
}

func (p *plan) force(env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		if value == "~" || strings.HasPrefix(value, "~/") {
			value = p.o.Home + value[1:]
		}
		p.setenv(name, value)
	}
}

// usersFolder returns where the user keeps f.
func (p *plan) usersFolder(f agentprofile.Folder) string {
	if dir := p.getenv(f.MovedBy); f.MovedBy != "" && dir != "" {
		return filepath.Join(p.abs(dir), f.Below)
	}
	return filepath.Join(p.o.RealHome, f.Path)
}

func (p *plan) fillFolders() {
	for _, f := range p.profile.Folders {
		if f.Keep != nil {
			p.home.keepOnly(f.Path, f.Keep)
		}
		p.home.remove(f.Path, f.Clear...)
		p.seed(p.usersFolder(f), f.Path, f.Copy...)
		for _, name := range f.Share {
			p.share(filepath.Join(p.usersFolder(f), name), "")
		}
	}
}

// keepOnly removes all in dir but the paths listed.
func (h *home) keepOnly(dir string, paths []string) {
	if h.root == nil || h.err != nil {
		return
	}
	if h.err = h.makeDir(dir); h.err != nil {
		return
	}
	var entries []fs.DirEntry
	entries, h.err = fs.ReadDir(h.root.FS(), dir)
	for _, entry := range entries {
		var below []string
		for _, kept := range paths {
			if rest, ok := strings.CutPrefix(kept, entry.Name()+"/"); ok {
				below = append(below, rest)
			}
		}
		switch {
		case slices.Contains(paths, entry.Name()):
		case below != nil:
			h.keepOnly(path.Join(dir, entry.Name()), below)
		default:
			h.remove(dir, entry.Name())
		}
	}
}

// answerRequests adds one stub for each host, since the proxy asks only the first.
func (p *plan) answerRequests() {
	answers := p.profile.Answers
	for i, a := range answers {
		if slices.ContainsFunc(answers[:i], func(earlier agentprofile.Answer) bool { return earlier.Host == a.Host }) {
			continue
		}
		p.Stubs = append(p.Stubs, egress.Stub{Host: a.Host, Answer: func(r *http.Request, _ []byte) any {
			for _, b := range answers {
				if b.Host == a.Host && b.Path == r.URL.Path {
					return b.JSON
				}
			}
			return nil
		}})
	}
}

// noteFirewall says where the firewall cannot judge an agent without hooks.
func (p *plan) noteFirewall() {
	if len(p.Model) == 0 {
		remedy := cmp.Or(p.profile.NoModel, "see the models in "+p.Agent+".yaml")
		p.note("found no model for %s, so the firewall judges nothing: %s", p.Agent, remedy)
	} else if p.profile.Firewall == agentprofile.None {
		p.note("%s acts on the model's text and makes no tool calls, so the firewall judges nothing; only the sandbox holds it", p.Agent)
	}
}
