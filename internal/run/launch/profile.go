package launch

import (
	"fmt"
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
	files, err := p.readSettings()
	if err != nil {
		return err
	}
	p.force(p.profile.Env)
	if err := p.openModels(files); err != nil {
		return err
	}
	p.prepend(p.profile.Args...)
	p.fillFolders() // after the keys are known, so that no copy holds one
	p.answerRequests()
	return p.writeSettings(files)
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
	var entries []fs.DirEntry
	h.change(dir+"/.", func() (err error) {
		if err = h.makeDir(dir); err == nil {
			entries, err = fs.ReadDir(h.root.FS(), dir)
		}
		return err
	})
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
		remedy := p.profile.NoModel
		if remedy == "" {
			remedy = fmt.Sprintf("see the models in %s.yaml", p.Agent)
		}
		p.note("found no model for %s, so the firewall judges nothing: %s", p.Agent, remedy)
	} else if p.profile.Firewall == agentprofile.None {
		p.note("%s acts on the model's text and makes no tool calls, so the firewall judges nothing; only the sandbox holds it", p.Agent)
	}
}
