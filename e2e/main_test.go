//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// binDir holds the programs under test: cordon, built from this checkout, and
// links to the pinned agents. searchPath is the tests' PATH, and starts with it.
var binDir, searchPath string

func TestMain(m *testing.M) {
	// More than Go's default, because some tests mostly wait for an agent's timer. The command line still overrides it.
	flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+2))
	err := setUp()
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "e2e:", err)
	}
	os.RemoveAll(binDir)
	os.Exit(status)
}

func setUp() (err error) {
	if binDir, err = os.MkdirTemp("", "cordon-bin"); err != nil {
		return err
	}
	if err := linkAgents(); err != nil {
		return fmt.Errorf(`%w; "make e2e" installs the agents`, err)
	}
	dirs := []string{binDir, "/usr/bin", "/bin"}
	for _, tool := range []string{"node", "git", "curl", "bash"} {
		path, err := exec.LookPath(tool)
		if err != nil {
			return err
		}
		if dir := filepath.Dir(path); !slices.Contains(dirs, dir) {
			dirs = slices.Insert(dirs, 1, dir)
		}
	}
	searchPath = strings.Join(dirs, ":")

	build := exec.Command("go", "build", "-trimpath", "-o", binDir, "../cmd/cordon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building cordon: %w\n%s", err, out)
	}
	return nil
}

// linkAgents links each pinned agent into binDir. An agent that happens to be
// installed on this machine is never used.
func linkAgents() error {
	dir := os.Getenv("CORDON_E2E_AGENTS")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return err
		}
		dir = filepath.Join(cache, "cordon-e2e")
	}
	if err := os.Symlink(filepath.Join(dir, "bin", "actionlint"), filepath.Join(binDir, "actionlint")); err != nil {
		return err
	}
	return errors.Join(linkPinned(".", dir), linkPinned("mcp", filepath.Join(dir, "mcp")), linkPinned("profiled", filepath.Join(dir, "profiled")),
		os.Symlink(filepath.Join(dir, "aider", "bin", "aider"), filepath.Join(binDir, "aider")))
}

// linkPinned links the programs that the package.json in from pins, as installed in dir.
func linkPinned(from, dir string) error {
	pins, err := readManifest(from)
	if err != nil {
		return err
	}
	for name, version := range pins.Dependencies {
		root := filepath.Join(dir, "node_modules", name)
		installed, err := readManifest(root)
		if err != nil {
			return err
		}
		if installed.Version != version {
			return fmt.Errorf("%s is at %s, not %s", root, installed.Version, version)
		}
		for command, file := range installed.Bin {
			if err := os.Symlink(filepath.Join(root, file), filepath.Join(binDir, command)); err != nil {
				return err
			}
		}
	}
	return nil
}

// manifest is an npm package's package.json.
type manifest struct {
	Version           string
	Bin, Dependencies map[string]string
}

func readManifest(dir string) (m manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil {
		return m, err
	}
	err = json.Unmarshal(data, &m)
	return m, err
}
