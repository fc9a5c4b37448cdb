package launch

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/hook/gemini"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/run/agentprofile"
)

// configured is a model's API as one of the user's settings files describes it.
type configured struct {
	agentprofile.Provider
	entry tree
	// where names the entry in messages.
	where string
}

// openModels opens each model for which the user has set a key or an address, and brokers
// its keys. An address in the user's settings beats one in a variable, which beats the profile's.
func (p *plan) openModels(files []settingsFile) error {
	getenv := p.variablesWith(files)
	var entries []configured
	for _, f := range files {
		for _, provider := range f.Providers {
			entries = append(entries, findProviders(f.content, provider, f.name)...)
		}
	}
	urls := map[string]string{}
	for _, e := range entries {
		if url := expand(at[string](e.entry, e.URL), getenv); url != "" && e.Model != "" {
			urls[e.Model] = url
		}
	}
	for _, m := range p.profile.Models {
		setting, chosen := "the address of "+m.Name, urls[m.Name]
		for _, name := range m.URLVariables {
			if value := getenv(name); value != "" && chosen == "" {
				setting, chosen = name, value
				p.setenv(name, value)
			}
		}
		urls[m.Name] = cmp.Or(chosen, m.URL)
		hasKey := slices.ContainsFunc(m.Keys, func(name string) bool { return getenv(name) != "" })
		if urls[m.Name] == "" || chosen == "" && !hasKey {
			continue
		}
		host, err := p.model(setting, urls[m.Name])
		if err != nil {
			return err
		}
		p.brokerVariables(host, getenv, m.Keys...)
		p.force(m.Env)
	}
	for _, e := range entries {
		if err := p.openConfigured(e, urls[e.Model], getenv); err != nil {
			return err
		}
	}
	for _, f := range files {
		if f.KeysOnly {
			p.keepBrokered(f)
		}
	}
	return nil
}

// variablesWith looks a variable up in the user's environment, then in their own files.
func (p *plan) variablesWith(files []settingsFile) func(string) string {
	fromFiles := map[string]string{}
	for _, f := range files {
		for name, value := range at[tree](f.content, f.Variables) {
			fromFiles[name], _ = value.(string)
		}
	}
	for _, name := range slices.Backward(p.profile.Dotenv) {
		if real, inWorkspace := p.resolve(filepath.Join(p.o.RealHome, name)); !inWorkspace {
			maps.Copy(fromFiles, gemini.ReadEnv(real))
		}
	}
	return func(name string) string { return cmp.Or(p.getenv(name), strings.TrimSpace(fromFiles[name])) }
}

func findProviders(settings tree, provider agentprofile.Provider, file string) (found []configured) {
	namesModel := provider.Model == "" && strings.Count(provider.At, "*") == 1
	var walk func(value any, path []string, e configured)
	walk = func(value any, path []string, e configured) {
		entry, isTree := value.(tree)
		switch items, isList := value.([]any); {
		case len(path) == 0 && isTree:
			e.entry = entry
			found = append(found, e)
		case len(path) == 0:
		case path[0] != "*":
			walk(entry[path[0]], path[1:], e)
		case isList:
			for _, item := range items {
				walk(item, path[1:], e)
			}
		default:
			for _, key := range keys(entry) {
				next := e
				if next.where += " " + key; namesModel {
					next.Model = key
				}
				walk(entry[key], path[1:], next)
			}
		}
	}
	walk(settings, strings.FieldsFunc(provider.At, func(r rune) bool { return r == '.' }), configured{Provider: provider, where: "~/" + file})
	return found
}

// openConfigured leaves a placeholder in the entry's key, or no key at all.
func (p *plan) openConfigured(e configured, modelURL string, getenv func(string) string) error {
	ownURL, written, variable := expand(at[string](e.entry, e.URL), getenv), at[string](e.entry, e.Key), at[string](e.entry, e.KeyVariable)
	key, base := p.keyIn(written, getenv), cmp.Or(ownURL, modelURL)
	if written != "" {
		remove(e.entry, e.Key)
	}
	if written != "" && (key == "" || base == "") {
		p.withheld = append(p.withheld, e.where)
	}
	if base == "" || ownURL == "" && key == "" && getenv(variable) == "" {
		return nil
	}
	host, err := p.model("the address in "+e.where, base)
	if err != nil {
		return err
	}
	if key != "" {
		set(e.entry, p.broker("the key in "+e.where, key, host), strings.Split(e.Key, ".")...)
	}
	p.brokerVariables(host, getenv, variable)
	return nil
}

// keyIn returns the key that a setting holds or names. A command for one is not run.
func (p *plan) keyIn(setting string, getenv func(string) string) string {
	if name, ok := between(setting, "{file:", "}"); ok {
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			name = filepath.Join(p.o.RealHome, rest)
		}
		if !filepath.IsAbs(name) || p.checkOwn(name) != nil {
			return ""
		}
		key, _ := safefile.Read(name, 64<<10) // the caller names a key that is missing
		return strings.TrimSpace(string(key))
	}
	if strings.HasPrefix(setting, "!") {
		return ""
	}
	if strings.Contains(setting, "_") && strings.Trim(setting, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" {
		return cmp.Or(getenv(setting), setting)
	}
	return expand(setting, getenv)
}

// expand reads a setting that may refer to a variable.
func expand(setting string, getenv func(string) string) string {
	for _, marks := range [][2]string{{"{env:", "}"}, {"${", "}"}, {"$", ""}} {
		if name, ok := between(setting, marks[0], marks[1]); ok {
			return getenv(name)
		}
	}
	return setting
}

func between(text, start, end string) (string, bool) {
	text, starts := strings.CutPrefix(text, start)
	text, ends := strings.CutSuffix(text, end)
	return text, starts && ends
}

// keepBrokered empties a store of credentials but for its placeholders and their types,
// since no name or format gives a sign-in's tokens away.
func (p *plan) keepBrokered(f settingsFile) {
	var prune func(t tree) bool
	prune = func(t tree) (kept bool) {
		for key, value := range t {
			text, _ := value.(string)
			if branch, ok := value.(tree); ok && prune(branch) || p.isBrokered(text) {
				kept = true
			} else if key != "type" || text == "" {
				delete(t, key)
			}
		}
		return kept
	}
	had := keys(f.content)
	prune(f.content)
	for _, key := range had {
		if f.content[key] == nil {
			p.withheld = append(p.withheld, "~/"+f.name+" "+key)
		}
	}
}
