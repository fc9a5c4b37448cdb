package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/run/agentprofile"
)

// settingsFile is one of the user's that a profile lists.
type settingsFile struct {
	agentprofile.Settings
	folder agentprofile.Folder
	// from is the user's file, and name its path in the private home.
	from, name string
	// content is nil if the file is to be absent.
	content tree
}

func (p *plan) readSettings() (files []settingsFile, _ error) {
	for _, f := range p.profile.Folders {
		for _, s := range f.Settings {
			found := false
			for i, name := range s.Names {
				from := filepath.Join(p.usersFolder(f), name)
				content, err := p.readOwn(from)
				if err != nil {
					return nil, err
				}
				// What is forced needs a file, even if the user has none.
				if _, err := os.Stat(from); err == nil || !found && i == len(s.Names)-1 && s.Set != nil {
					found = true
				} else {
					content = nil
				}
				files = append(files, settingsFile{s, f, from, path.Join(f.Path, name), content})
			}
		}
	}
	return files, nil
}

func (p *plan) writeSettings(files []settingsFile) error {
	for _, f := range files {
		if f.content == nil {
			p.home.remove(".", f.name)
			continue
		}
		for _, key := range f.Drop {
			remove(f.content, key)
		}
		p.keepServers(at[tree](f.content, f.Servers))
		p.scrub(f.content, "")
		forced, err := parseTree("", f.Set)
		if err != nil {
			return err
		}
		merge(f.content, forced)
		encoded, err := encodeTree(f.name, f.content)
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		p.home.write(f.name, encoded, 0o600)
	}
	return nil
}

// at is get for a dotted path, which may be empty.
func at[T any](t tree, dotted string) T { return get[T](t, strings.Split(dotted, ".")...) }

func remove(t tree, dotted string) {
	keys := strings.Split(dotted, ".")
	delete(get[tree](t, keys[:len(keys)-1]...), keys[len(keys)-1])
}

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

func encodeTree(name string, t tree) ([]byte, error) {
	switch {
	case path.Ext(name) == ".toml":
		return toml.Marshal(withPlainNumbers(t))
	case isYAML(name):
		return yaml.Marshal(withPlainNumbers(t))
	}
	return json.MarshalIndent(t, "", "  ")
}

// withPlainNumbers replaces each json.Number, which other formats would write as a string.
func withPlainNumbers(value any) any {
	switch v := value.(type) {
	case tree:
		for key := range v {
			v[key] = withPlainNumbers(v[key])
		}
	case []any:
		for i := range v {
			v[i] = withPlainNumbers(v[i])
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		fraction, _ := v.Float64()
		return fraction
	}
	return value
}
