package registry

import (
	"bufio"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/toolconfig"
)

// askCargo reads the settings itself, because stable cargo cannot print them.
func (m machine) askCargo(ctx context.Context) (found []source) {
	home := userPath("CARGO_HOME", ".cargo")
	indexes, tokens := map[string]string{}, map[string]string{}
	for _, name := range []string{"config.toml", "config", "credentials.toml", "credentials"} {
		var settings struct {
			Source, Registries map[string]struct{ Registry, Index, Token string }
		}
		toolconfig.TOML(m.read(home, name), &settings)
		for _, table := range []map[string]struct{ Registry, Index, Token string }{settings.Source, settings.Registries} {
			for name, entry := range table {
				name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
				indexes[name] = cmp.Or(entry.Index, entry.Registry, indexes[name])
				tokens[name] = cmp.Or(entry.Token, tokens[name])
			}
		}
	}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, "CARGO_REGISTRIES_"); ok && strings.HasSuffix(name, "_INDEX") {
			indexes[strings.TrimSuffix(name, "_INDEX")] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		found = append(found, source{indexes[name], cmp.Or(os.Getenv("CARGO_REGISTRIES_"+name+"_TOKEN"), tokens[name])})
	}
	// The default index needs no token: the user's is for publishing.
	found = append(found, source{address: m.cargoDefaultIndex(ctx)})
	for _, index := range found {
		found = append(found, m.cargoDownloads(home, index)...)
	}
	return found
}

// cargoDefaultIndex finds the address in cargo's executable, its only copy.
func (m machine) cargoDefaultIndex(ctx context.Context) string {
	program := cmp.Or(strings.TrimSpace(m.output(ctx, "rustup", "which", "cargo")), m.find("cargo"))
	f, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer f.Close()
	address := regexp.MustCompile(`^https://[a-z0-9-]+(\.[a-z0-9-]+)+/`)
	for r := bufio.NewReaderSize(f, 1<<20); ctx.Err() == nil; {
		before, err := r.ReadSlice('+')
		if err != nil && err != bufio.ErrBufferFull {
			break
		}
		if n := len(before) - len("sparse+"); n >= 0 && string(before[n:]) == "sparse+" {
			if after, _ := r.Peek(256); address.Match(after) {
				return string(address.Find(after))
			}
		}
	}
	return ""
}

// cargoDownloads reads where an index serves crates from, in cargo's copy of its settings.
func (m machine) cargoDownloads(home string, index source) (found []source) {
	e, ok := index.endpoint("")
	if !ok {
		return nil
	}
	copies, _ := os.ReadDir(filepath.Join(home, "registry", "index"))
	for _, dir := range copies { // named HOST-HASH
		if hash, ok := strings.CutPrefix(dir.Name(), e.Host+"-"); !ok || strings.Contains(hash, ".") {
			continue
		}
		address, needsToken := cargoIndexSettings(m.read(home, "registry", "index", dir.Name(), "config.json"))
		downloads := source{address: address}
		if needsToken {
			downloads.authorization = index.authorization
		}
		found = append(found, downloads)
	}
	return found
}
