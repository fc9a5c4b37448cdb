package registry

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/internal/safefile"
)

// An asker returns the addresses that one toolchain downloads from: none if it
// is missing or broken. Whatever is not an HTTP URL is dropped later.
type asker func(context.Context) []string

func toolchains() map[string]asker {
	return map[string]asker{"go": askGo, "npm": askNPM, "pip": askPip, "cargo": askCargo, "maven": askMaven, "apt": askApt}
}

// output runs a program in the root folder, which no project's settings govern.
func output(ctx context.Context, program string, args ...string) string {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = string(filepath.Separator)
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local", "npm_config_update_notifier=false", "npm_config_logs_max=0",
		"PIP_DISABLE_PIP_VERSION_CHECK=1", "COLUMNS=2000", "LC_ALL=C")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

// userFile reads a file in the home folder, or in dir if that is given.
func userFile(dir, underHome, name string) []byte {
	home, _ := os.UserHomeDir()
	path := filepath.Join(cmp.Or(dir, filepath.Join(home, underHome)), name)
	if !filepath.IsAbs(path) {
		return nil
	}
	data, _ := safefile.Read(path, 1<<20)
	return data
}

func askGo(ctx context.Context) []string {
	proxies, sumDB, _ := strings.Cut(output(ctx, "go", "env", "GOPROXY", "GOSUMDB"), "\n")
	found := strings.FieldsFunc(proxies, func(r rune) bool { return r == ',' || r == '|' })
	if fields := strings.Fields(sumDB); len(fields) > 0 { // NAME[+KEY] [URL]
		name, _, _ := strings.Cut(fields[len(fields)-1], "+")
		found = append(found, name)
	}
	for i, address := range found {
		if !strings.Contains(address, "://") && strings.Contains(address, ".") {
			found[i] = "https://" + address
		}
	}
	return found
}

func askNPM(ctx context.Context) (found []string) {
	var settings map[string]any
	json.Unmarshal([]byte(output(ctx, "npm", "config", "list", "--json")), &settings)
	for key, value := range settings {
		if address, ok := value.(string); ok && (key == "registry" || strings.HasSuffix(key, ":registry")) {
			found = append(found, address)
		}
	}
	return found
}

func askPip(ctx context.Context) (found []string) {
	pip := "pip3"
	if _, err := exec.LookPath(pip); err != nil {
		pip = "pip"
	}
	// Only the help text shows the index that is used when none is configured.
	_, help, _ := strings.Cut(output(ctx, pip, "install", "--help"), "--index-url <url>")
	if _, rest, ok := strings.Cut(help, "(default"); ok {
		address, _, _ := strings.Cut(strings.TrimPrefix(rest, ":"), ")")
		found = append(found, address)
	}
	for line := range strings.Lines(output(ctx, pip, "config", "list")) {
		if key, value, _ := strings.Cut(line, "="); strings.HasSuffix(key, "index-url") {
			found = append(found, strings.Fields(strings.NewReplacer(`\n`, " ", "'", " ").Replace(value))...)
		}
	}
	return found
}

// askCargo reads the settings itself, because stable cargo cannot print them.
func askCargo(context.Context) (found []string) {
	for _, name := range []string{"config.toml", "config"} {
		var settings struct {
			Source, Registries map[string]struct{ Registry, Index string }
		}
		toml.Unmarshal(userFile(os.Getenv("CARGO_HOME"), ".cargo", name), &settings)
		for _, source := range settings.Source {
			found = append(found, source.Registry)
		}
		for _, registry := range settings.Registries {
			found = append(found, registry.Index)
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			found = append(found, value)
		}
	}
	return found
}

// askMaven reads files, because Maven downloads a plugin in order to print them.
func askMaven(context.Context) (found []string) {
	for _, document := range [][]byte{userFile("", ".m2", "settings.xml"), mavenSuperPOM()} {
		var doc struct {
			Mirrors  []string `xml:"mirrors>mirror>url"`
			Profiles []string `xml:"profiles>profile>repositories>repository>url"`
			Plugins  []string `xml:"profiles>profile>pluginRepositories>pluginRepository>url"`
			BuiltIn  []string `xml:"repositories>repository>url"`
		}
		xml.Unmarshal(document, &doc)
		found = slices.Concat(found, doc.Mirrors, doc.Profiles, doc.Plugins, doc.BuiltIn)
	}
	return found
}

// mavenSuperPOM returns the project file that all others inherit from, which
// names the default repository.
func mavenSuperPOM() []byte {
	mvn, err := exec.LookPath("mvn")
	if err != nil {
		return nil
	}
	jars, _ := filepath.Glob(filepath.Join(safefile.Resolve(mvn), "..", "..", "lib", "maven-model-builder*.jar"))
	if len(jars) == 0 {
		return nil
	}
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		return nil
	}
	defer jar.Close()
	pom, _ := fs.ReadFile(jar, "org/apache/maven/model/pom-4.0.0.xml")
	return pom
}

func askApt(ctx context.Context) []string {
	return strings.Fields(output(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"))
}
