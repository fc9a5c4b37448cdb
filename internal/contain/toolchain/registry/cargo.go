package registry

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// askCargo reads the settings itself, because stable cargo cannot print them.
func (m machine) askCargo(ctx context.Context) (found []source) {
	indexes, tokens := map[string]string{}, map[string]string{}
	for _, file := range []string{"config", "credentials"} {
		_, text := m.Cargo(file)
		settings := userconfig.TOML(text)
		for _, table := range []userconfig.Document{settings.Table("source"), settings.Table("registries")} {
			for name := range table {
				entry, name := table.Table(name), strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
				indexes[name] = cmp.Or(entry.Text("index"), entry.Text("registry"), indexes[name])
				tokens[name] = cmp.Or(entry.Text("token"), tokens[name])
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
		found = append(found, m.cargoDownloads(index)...)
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
func (m machine) cargoDownloads(index source) (found []source) {
	e, ok := index.endpoint("")
	if !ok {
		return nil
	}
	cache := filepath.Join(m.Path("CARGO_HOME", ".cargo"), "registry", "index")
	copies, _ := os.ReadDir(cache)
	for _, dir := range copies { // named HOST-HASH
		if hash, ok := strings.CutPrefix(dir.Name(), e.Host+"-"); !ok || strings.Contains(hash, ".") {
			continue
		}
		var config struct {
			DL           string
			AuthRequired bool `json:"auth-required"`
		}
		json.Unmarshal([]byte(m.Read(filepath.Join(cache, dir.Name(), "config.json"))), &config)
		var downloads source
		downloads.address, _, _ = strings.Cut(config.DL, "{") // the rest is a template
		if config.AuthRequired {
			downloads.authorization = index.authorization
		}
		found = append(found, downloads)
	}
	return found
}
