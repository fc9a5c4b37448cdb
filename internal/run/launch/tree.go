package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/toolconfig"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

const maxFile = 64 << 20

// A tree is an agent's settings, decoded. Most of it only passes through, and
// may have any shape.
type tree = map[string]any

// readTree reads a TOML or YAML file, or a JSON one. A missing or blank file is empty.
func readTree(path string) (tree, error) {
	content, err := safefile.Read(path, maxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseTree(path, content)
}

func parseTree(name string, content []byte) (t tree, err error) {
	switch content = []byte(safefile.Text(content)); {
	case len(bytes.TrimSpace(content)) == 0:
	case filepath.Ext(name) == ".toml":
		err = toolconfig.TOML(content, &t)
	case isYAML(name):
		var asJSON []byte
		if err := yamlfile.Read(name, content, func(n yamlfile.Node) { asJSON = n.JSON() }); err != nil {
			return nil, err
		}
		return parseTree(name+".json", asJSON)
	default:
		if content, err = toolconfig.JSON(content); err == nil {
			dec := json.NewDecoder(bytes.NewReader(content))
			dec.UseNumber()
			err = dec.Decode(&t)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if t == nil {
		t = tree{}
	}
	return t, nil
}

// get returns the value at path, or the zero value if it is not a T.
func get[T any](t tree, path ...string) T {
	var value any = t
	for _, key := range path {
		branch, _ := value.(tree)
		value = branch[key]
	}
	typed, _ := value.(T)
	return typed
}

// set puts value at path, and replaces whatever is in the way.
func set(t tree, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if get[tree](t, key) == nil {
			t[key] = tree{}
		}
		t = t[key].(tree)
	}
	t[path[len(path)-1]] = value
}

// merge lays a copy of over on t.
func merge(t, over tree) {
	for key, value := range over {
		if branch, ok := value.(tree); ok {
			if get[tree](t, key) == nil {
				t[key] = tree{}
			}
			merge(t[key].(tree), branch)
		} else {
			t[key] = value
		}
	}
}

// contradiction names a setting of forced that over would replace, if there is one.
// Lists are not replaced but added to.
func contradiction(forced, over tree) string {
	for _, key := range keys(forced) {
		theirs, present := over[key]
		if !present {
			continue
		}
		switch ours := forced[key].(type) {
		case tree:
			branch, ok := theirs.(tree)
			if !ok {
				return key
			}
			if name := contradiction(ours, branch); name != "" {
				return key + "." + name
			}
		case []any:
			if _, ok := theirs.([]any); !ok {
				return key
			}
		default:
			if ours != theirs {
				return key
			}
		}
	}
	return ""
}

func keys(t tree) []string { return slices.Sorted(maps.Keys(t)) }

// dropInstalledHooks removes what "cordon install" added, or each event would be
// judged twice.
func dropInstalledHooks(settings tree, a hook.Adapter) {
	events := get[tree](settings, "hooks")
	for name := range events {
		if groups, ok := events[name].([]any); ok {
			events[name] = slices.DeleteFunc(groups, func(item any) bool {
				group, _ := item.(tree)
				had := get[[]any](group, "hooks")
				left := slices.DeleteFunc(slices.Clone(had), func(item any) bool {
					handler, _ := item.(tree)
					return hook.IsHook(a, get[string](handler, "command"))
				})
				if len(left) < len(had) {
					group["hooks"] = left
				}
				return len(had) > 0 && len(left) == 0
			})
		}
	}
}

func addHooks(settings tree, hooks []hook.Hook) {
	for _, h := range hooks {
		set(settings, append(get[[]any](settings, "hooks", h.Event), h.Entry), "hooks", h.Event)
	}
}
