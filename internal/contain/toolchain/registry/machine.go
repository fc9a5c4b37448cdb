package registry

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// machine runs the user's programs and reads their settings. That happens
// outside any sandbox, so nothing that an agent could have written is used.
type machine struct {
	userconfig.User
	untrusted []string
}

func newMachine(untrusted ...string) machine {
	m := machine{untrusted: untrusted}
	home, _ := os.UserHomeDir()
	m.User = userconfig.User{Home: home, Getenv: os.Getenv, Read: m.readTrusted}
	return m
}

// trusts reports whether path, as spelled and as resolved, is outside the untrusted folders.
func (m machine) trusts(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	const slash = string(filepath.Separator)
	for path = filepath.Clean(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		resolved := safefile.Resolve(path) + slash
		if slices.ContainsFunc(m.untrusted, func(dir string) bool { return strings.HasPrefix(resolved, safefile.Resolve(dir)+slash) }) {
			return false
		}
	}
	return true
}

// path is PATH without the folders that belong to a project.
func (m machine) path() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		_, err := os.Lstat(filepath.Join(dir, "..", "pyvenv.cfg"))
		return err == nil || filepath.Base(filepath.Dir(dir)) == "node_modules" || !m.trusts(dir)
	})
}

// find returns the path of a program, or "".
func (m machine) find(program string) string {
	for _, dir := range m.path() {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && m.trusts(path) {
			return path
		}
	}
	return ""
}

// output runs a program in the root folder, which no project's settings govern.
func (m machine) output(ctx context.Context, program string, args ...string) string {
	path := m.find(program)
	if path == "" {
		return ""
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = string(filepath.Separator)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), m.namesUntrustedPath), "PATH="+strings.Join(m.path(), string(filepath.ListSeparator)),
		"GOTOOLCHAIN=local", "npm_config_update_notifier=false", "npm_config_logs_max=0", "COREPACK_ENABLE_NETWORK=0",
		"PIP_DISABLE_PIP_VERSION_CHECK=1", "COLUMNS=2000", "LC_ALL=C")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

// namesUntrustedPath reports whether a variable, such as PYTHONPATH, names an untrusted path.
func (m machine) namesUntrustedPath(variable string) bool {
	words := strings.FieldsFunc(variable, func(r rune) bool { return r == '=' || r == filepath.ListSeparator })
	return slices.ContainsFunc(append(words, strings.Fields(strings.Join(words, " "))...), func(word string) bool {
		return len(m.untrusted) > 0 && filepath.IsAbs(word) && !m.trusts(word)
	})
}

func (m machine) readTrusted(path string) string {
	if !m.trusts(path) {
		return ""
	}
	data, _ := safefile.Read(path, 1<<20)
	return safefile.Text(data)
}
