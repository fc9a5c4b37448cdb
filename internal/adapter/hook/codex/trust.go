package codex

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/toolconfig"
)

// Codex skips a hook, in silence when headless, unless the user's config.toml
// holds its hash under a key that says where it is defined.

// TrustKey is the key of a handler in source, by its place in an event's lists.
func TrustKey(source, event string, group, handler int) string {
	return fmt.Sprintf("%s:%s:%d:%d", source, snakeCase(event), group, handler)
}

// TrustHash is Codex's digest of h: that of its JSON, with sorted keys.
func TrustHash(h hook.Handler) string {
	handler := map[string]any{"async": false, "command": h.Command, "timeout": h.Timeout, "type": h.Type}
	if h.OnFailure != "" {
		handler["onFailure"] = h.OnFailure
	}
	identity := map[string]any{"event_name": snakeCase(h.Event), "hooks": []any{handler}}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(hook.Marshal(identity)))
}

func snakeCase(name string) string {
	var b strings.Builder
	for i, r := range name {
		if i > 0 && unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

const (
	maxConfig = 16 << 20
	trustMark = " # cordon install"
)

// Trust implements hook.Trusting. It leaves the rest of config.toml as it is.
func (Adapter) Trust(settingsFile string, content []byte) error {
	if configDir() == "" {
		return errors.New("cannot find Codex's config.toml: set HOME or CODEX_HOME")
	}
	path := filepath.Join(configDir(), "config.toml")
	before, err := safefile.Read(path, maxConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Codex resolves the links in CODEX_HOME, but not those in ~/.codex.
	sources := []string{settingsFile, filepath.Join(safefile.Resolve(filepath.Dir(settingsFile)), filepath.Base(settingsFile))}
	// Each table follows a line break, but for the first of a file that Trust made.
	first, _, _ := strings.Cut(string(before), "\n")
	made := err != nil || strings.HasSuffix(first, trustMark)
	after, hashes := string(before), map[string]string{}
	for _, source := range sources {
		opening := strings.TrimSuffix(header(source+":"), `"]`)
		after = dropTables(after, func(line string) bool { return strings.HasPrefix(line, opening) && strings.HasSuffix(line, trustMark) })
		maps.Copy(hashes, hashesIn(source, content))
	}
	for _, key := range slices.Sorted(maps.Keys(hashes)) {
		after = dropTables(after, func(line string) bool { return line == header(key) }) // of a hook that had this place before
		if after != "" || !made {
			after += "\n"
		}
		after += fmt.Sprintf("%s%s\ntrusted_hash = %q\n", header(key), trustMark, hashes[key])
	}
	if err := toolconfig.TOML([]byte(after), new(map[string]any)); err != nil && len(hashes) > 0 {
		return fmt.Errorf("cannot record trust in %s, so Codex will skip the hooks: %w; fix it and install again, or accept them when Codex asks", path, err)
	}
	switch {
	case after == string(before):
		return nil
	case after == "" && made && !isLink(path):
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return safefile.Replace(path, []byte(after))
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func header(key string) string { return "[hooks.state." + string(hook.Marshal(key)) + "]" }

// hashesIn finds Cordon's handlers in the content of a hooks.json.
func hashesIn(source string, content []byte) map[string]string {
	var file struct {
		Hooks map[string][]struct{ Hooks []hook.Handler }
	}
	json.Unmarshal(content, &file) // others' entries may have any shape
	hashes := map[string]string{}
	for name, groups := range file.Hooks {
		for i, group := range groups {
			for j, h := range group.Hooks {
				if h.Event = name; hook.IsHook(Adapter{}, h.Command) {
					hashes[TrustKey(source, name, i, j)] = TrustHash(h)
				}
			}
		}
	}
	return hashes
}

// dropTables removes each table of hook state whose header matches, with the
// line break that Trust put before it.
func dropTables(config string, matches func(header string) bool) string {
	var kept []byte
	dropping := false
	for line := range strings.Lines(config) {
		name, _, _ := strings.Cut(line, "=")
		switch name = strings.TrimSpace(name); {
		case matches(strings.TrimSpace(line)):
			if n := len(kept); n > 0 {
				kept = []byte(strings.TrimSuffix(string(kept[:n-1]), "\r"))
			}
			dropping = true
		case dropping && (name == "trusted_hash" || name == "enabled"):
		default:
			if dropping && len(kept) > 0 && kept[len(kept)-1] != '\n' && name != "" {
				kept = append(kept, '\n')
			}
			kept, dropping = append(kept, line...), false
		}
	}
	return string(kept)
}

// Obstacles implements hook.Adapter.
func (Adapter) Obstacles(settingsFile string) (found []string) {
	here, _ := os.Getwd()
	user := filepath.Join(configDir(), "config.toml")
	for _, path := range slices.Compact([]string{user, filepath.Join(here, ".codex", "config.toml")}) {
		var c struct{ Features map[string]any }
		content, _ := safefile.Read(path, maxConfig)
		toolconfig.TOML(content, &c)
		if c.Features["hooks"] == false || c.Features["codex_hooks"] == false {
			found = append(found, path+" turns features.hooks off: while it applies, no hook runs and nothing is guarded")
		}
		if path == user && c.Features["unified_exec_tty"] != false {
			found = append(found, "no hook sees what Codex types into a running program; to stop that, run: codex features disable unified_exec_tty")
		}
	}
	if filepath.Dir(settingsFile) != configDir() {
		found = append(found, "Codex reads "+settingsFile+" only in a project that you have trusted")
	}
	return found
}
