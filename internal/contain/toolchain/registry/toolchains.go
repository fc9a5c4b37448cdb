package registry

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// An asker returns the addresses that one toolchain downloads from: none if it
// is missing or broken. Whatever is not an HTTP URL is dropped later.
type asker func(context.Context) []source

func (m machine) toolchains() map[string]asker {
	return map[string]asker{
		"go": m.askGo, "npm": m.askNPM, "pnpm": m.askPnpm, "yarn": m.askYarn, "corepack": m.askCorepack, "bun": m.askBun,
		"pip": m.askPip, "uv": m.askUV, "cargo": m.askCargo, "maven": m.askMaven, "apt": m.askApt,
	}
}

func (m machine) askGo(ctx context.Context) []source {
	proxies, sumDB, _ := strings.Cut(m.output(ctx, "go", "env", "GOPROXY", "GOSUMDB"), "\n")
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
	return m.withNetrc(found)
}

// withNetrc gives each address the login that ~/.netrc has for exactly its host.
func (m machine) withNetrc(addresses []string) []source {
	found := sources(addresses...)
	words := strings.Fields(m.File("NETRC", ".netrc"))
	logins := map[string]string{}
	var server, user, password string
	for i := 0; i+1 < len(words) && words[i] != "default"; i++ {
		switch words[i] {
		case "machine":
			at, _ := host.Parse(words[i+1])
			server, user, password = at.String(), "", ""
		case "login":
			user = words[i+1]
		case "password":
			password = words[i+1]
		default:
			continue
		}
		if i++; user != "" && password != "" && logins[server] == "" {
			logins[server] = basic(user, password)
		}
	}
	for i := range found {
		if e, ok := found[i].endpoint(""); ok {
			found[i].authorization = cmp.Or(logins[net.JoinHostPort(e.Host, e.Port)], logins[e.Host])
		}
	}
	return found
}

// expand replaces each opening + "NAME}" with that variable of the environment.
func expand(s, opening string) string {
	before, rest, _ := strings.Cut(s, opening)
	name, after, ok := strings.Cut(rest, "}")
	if !ok {
		return s
	}
	return before + os.Getenv(strings.TrimSuffix(name, "?")) + expand(after, opening)
}

func (m machine) askPip(ctx context.Context) []source {
	pip := "pip3"
	if m.find(pip) == "" {
		pip = "pip"
	}
	var version, help, settings string
	var asking sync.WaitGroup // each start takes up to a second
	asking.Go(func() { version = m.output(ctx, pip, "--version") })
	// Not "install --help": after any "pip install", pyenv rewrites its shims under a lock, and
	// waits up to a minute for another process that holds it.
	asking.Go(func() { help = m.output(ctx, pip, "wheel", "--help") })
	asking.Go(func() { settings = m.output(ctx, pip, "config", "list") })
	asking.Wait()

	var found []string
	for line := range strings.Lines(settings) {
		if key, value, _ := strings.Cut(line, "="); strings.HasSuffix(key, "index-url") {
			found = append(found, strings.Fields(strings.NewReplacer(`\n`, " ", "'", " ").Replace(value))...)
		}
	}
	// Only the help text shows the index that is used when none is configured.
	// It masks passwords, and such an index is among the settings anyway.
	_, help, _ = strings.Cut(help, "--index-url <url>")
	if _, rest, ok := strings.Cut(help, "(default"); ok && !strings.Contains(settings, "install.index-url=") {
		if address, _, _ := strings.Cut(strings.TrimPrefix(rest, ":"), ")"); !strings.Contains(address, "****") {
			found = append(found, strings.TrimSpace(address))
		}
	}
	return m.withNetrc(append(found, m.pipFileHosts(version, found)...))
}

// pipFileHosts returns the separate hosts on which the indexes that pip has
// built in keep their files. Only pip's source names them.
func (m machine) pipFileHosts(version string, indexes []string) (found []string) {
	_, dir, _ := strings.Cut(version, " from ") // pip 25.0 from DIR (python 3.13)
	dir, _, _ = strings.Cut(dir, " (python")
	for _, call := range strings.Split(m.Read(filepath.Join(dir, "_internal", "models", "index.py")), "PackageIndex(")[1:] {
		call, _, _ = strings.Cut(call, ")")
		args := strings.Split(strings.ReplaceAll(call, "'", `"`), `"`) // "URL", file_storage_domain="HOST"
		if len(args) == 5 && slices.ContainsFunc(indexes, func(index string) bool { return strings.HasPrefix(index, args[1]) }) {
			found = append(found, "https://"+args[3])
		}
	}
	return found
}

// askUV reads uv's settings, and its help text for the index that it has built in.
func (m machine) askUV(ctx context.Context) []source {
	settings := m.UV()
	found := strings.Fields(os.Getenv("UV_INDEX") + " " + os.Getenv("UV_EXTRA_INDEX_URL"))
	extra, _ := settings["extra-index-url"].([]any)
	for _, address := range extra {
		found = append(found, fmt.Sprint(address))
	}
	first := cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"), settings.Text("index-url"))
	indexes, _ := settings["index"].([]any)
	for _, entry := range indexes {
		index, _ := entry.(map[string]any)
		address, _ := index["url"].(string)
		if found = append(found, address); index["default"] == true {
			first = cmp.Or(first, address)
		}
	}
	if first == "" {
		_, help, _ := strings.Cut(strings.Join(strings.Fields(m.output(ctx, "uv", "sync", "--help")), " "), "(by default: <")
		first, _, _ = strings.Cut(help, ">")
	}
	found = append(found, first)
	for i, address := range found {
		if name, rest, ok := strings.Cut(address, "="); ok && !strings.Contains(name, "/") { // NAME=URL
			found[i] = rest
		}
	}
	return m.withNetrc(found)
}

// askMaven reads files, because Maven downloads a plugin in order to print them.
func (m machine) askMaven(context.Context) (found []source) {
	doc, _ := userconfig.ParseMaven(m.File("", ".m2/settings.xml"))
	pom, _ := userconfig.ParseMaven(string(m.mavenSuperPOM()))
	logins := map[string]string{}
	for _, s := range doc.Servers {
		if s.Password != "" && !strings.HasPrefix(s.Password, "{") { // braces hold an encrypted one
			logins[s.ID] = basic(expand(s.Username, "${env."), expand(s.Password, "${env."))
		}
	}
	for _, r := range slices.Concat(doc.Repositories(), pom.Repositories(), pom.Project) {
		found = append(found, source{expand(r.URL, "${env."), logins[r.ID]})
	}
	return found
}

// mavenSuperPOM returns the project file that all others inherit from, which
// names the default repository.
func (m machine) mavenSuperPOM() []byte {
	mvn := m.find("mvn")
	if mvn == "" {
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

func (m machine) askApt(ctx context.Context) []source {
	return sources(strings.Fields(m.output(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"))...)
}
