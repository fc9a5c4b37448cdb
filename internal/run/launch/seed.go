package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
)

// seed copies the named files and folders of the user's into the private home, without
// their secrets. It first removes what an earlier run left under those names.
func (p *plan) seed(from, to string, names ...string) {
	p.home.remove(to, names...)
	for _, name := range names {
		p.copy(filepath.Join(from, name), path.Join(to, name), nil)
	}
}

func (p *plan) copy(from, to string, parents []string) {
	real, inWorkspace := p.resolve(from)
	if inWorkspace {
		p.home.link(to, real) // for the sandbox to follow, with the agent's rights
		return
	}
	info, err := os.Stat(real)
	name := filepath.Base(from)
	switch {
	case err != nil || name == ".git" || slices.Contains(parents, real):
	case !info.IsDir() && secretfile.IsCredentialName(name):
		p.withheld = append(p.withheld, to)
	case name == "node_modules" || name == ".venv" || info.Size() > 4<<20:
		p.share(real, to)
	case info.IsDir():
		entries, _ := os.ReadDir(real)
		for _, entry := range entries {
			p.copy(filepath.Join(real, entry.Name()), path.Join(to, entry.Name()), append(parents, real))
		}
	case info.Mode().IsRegular():
		content, err := safefile.Read(real, maxFile)
		if err != nil {
			p.note("could not copy %v", err)
			return
		}
		if utf8.Valid(content) {
			content = []byte(p.scrubText(string(content), to, false))
		}
		p.home.write(to, content, 0o600|info.Mode()&0o100)
	}
}

// share makes a tree of the user's readable in place and, if to is given, links to it.
func (p *plan) share(from, to string) {
	real, inWorkspace := p.resolve(from)
	if _, err := os.Stat(real); err != nil {
		return
	}
	if !inWorkspace {
		p.ReadOnly = append(p.ReadOnly, from)
	}
	if to != "" {
		p.home.link(to, from)
	}
}

// resolve follows the links in name, but stops where they lead into the
// workspace: from there an agent could point them at any file of the user's.
func (p *plan) resolve(name string) (real string, inWorkspace bool) {
	workspace := safefile.Resolve(p.o.Workspace) + string(filepath.Separator)
	return followLinks(name, func(step string) bool { return strings.HasPrefix(step, workspace) })
}

// followLinks resolves name up to the first step at which it is told to stop.
func followLinks(name string, stop func(step string) bool) (real string, stopped bool) {
	const sep = string(filepath.Separator)
	rest := strings.Split(name, sep)
	real = sep
	for hops := 0; len(rest) > 0 && hops < 40; {
		real, rest = filepath.Join(real, rest[0]), rest[1:]
		if stop(real) {
			return filepath.Join(real, filepath.Join(rest...)), true
		}
		if target, err := os.Readlink(real); err == nil {
			hops++
			if real, rest = filepath.Dir(real), append(strings.Split(target, sep), rest...); filepath.IsAbs(target) {
				real = sep
			}
		}
	}
	if len(rest) > 0 {
		return "", false
	}
	return real, false
}

// readOwn reads a file of the user's that may choose the model's host or key.
func (p *plan) readOwn(name string) (tree, error) {
	if err := p.checkOwn(name); err != nil {
		return nil, err
	}
	return readTree(name)
}

func (p *plan) checkOwn(name string) error {
	if real, inWorkspace := p.resolve(name); inWorkspace {
		return fmt.Errorf("%s takes your own settings from %s, in the workspace, where an agent could redirect your key: keep them outside it", p.Agent, real)
	}
	return nil
}

func (p *plan) writeJSON(name string, t any) {
	content, _ := json.MarshalIndent(t, "", "  ") // it was decoded from JSON
	p.home.write(name, append(content, '\n'), 0o600)
}

// keepServers drops from servers those that the run may not keep.
func (p *plan) keepServers(servers tree) {
	for name := range servers {
		if !p.keepsServer(name) {
			delete(servers, name)
		}
	}
}
