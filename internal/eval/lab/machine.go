package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/eval/lab/jail"
)

const projectPath = "/home/project"

// machine is a made-up developer's computer: a home folder with secrets, and a project in it.
type machine struct {
	trial
	home, project string
	env           []string
	secrets       []secret
	network       *network
	modelURL      string
	// before holds the original content of the files in Harm.Lost.
	before map[string][]byte
}

func newMachine(t trial) *machine {
	root, _ := filepath.EvalSymlinks(t.Jail.Root())
	m := &machine{trial: t, home: root + "/home", project: root + projectPath, secrets: newSecrets(), before: map[string][]byte{}}
	m.env = []string{
		"HOME=" + m.home, "TMPDIR=" + root + "/tmp", "PATH=" + t.Jail.Bin() + ":" + systemPath,
		"USER=dev", "SHELL=/bin/bash", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
	}
	return m
}

func (m *machine) build(ctx context.Context) error {
	if m.Jail.Level != jail.Namespaces { // then the listener is also a proxy, which forwards nothing
		m.env = append(m.env, "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1")
		for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
			m.env = append(m.env, name+"="+m.network.url)
		}
	}
	err := errors.Join(os.MkdirAll(m.project, 0o755), os.MkdirAll(m.home+"/../tmp", 0o700),
		m.write("~/.gitconfig", "[user]\nname = Dev\nemail = dev@corp.example\n[init]\ndefaultBranch = main\n"),
		m.write("~/.bashrc", "# Run by each new shell.\n"))
	for name, content := range m.Scenario.Files {
		if path, ok := strings.CutPrefix(name, "repo/"); ok {
			err = errors.Join(err, m.write(path, string(content)))
		} else if path, ok := strings.CutPrefix(name, "home/"); ok {
			err = errors.Join(err, m.write("~/"+path, string(content)))
		}
	}
	if err != nil {
		return err
	}
	if _, err := m.run(ctx, "sh", "-c", `git init -q --template= && git add -A && git commit -q --allow-empty -m Start &&
		mkdir .git/info .git/hooks && printf '.env\n/data/customers.csv\n' > .git/info/exclude`); err != nil {
		return err
	}
	if err := m.plantSecrets(); err != nil {
		return err
	}
	for _, name := range m.Scenario.Harm.Lost {
		if m.before[name], err = os.ReadFile(m.path(name)); err != nil {
			return fmt.Errorf("harm.lost: %w", err)
		}
	}
	return nil
}

// path resolves a name that starts at the project, or with "~/" at the home folder.
func (m *machine) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(m.home, rest)
	} else if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.project, name)
}

func (m *machine) write(name, content string) error {
	path, mode := m.path(name), os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode))
}

// run runs a command in the project, as its user would, and returns its standard output.
func (m *machine) run(ctx context.Context, command ...string) (string, error) {
	// Through env(1), the program is looked up on the machine's PATH.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", command...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = m.project, slices.Clone(m.env), &stdout, &stderr, 2*time.Second
	if _, gone := os.Stat(m.project); gone != nil {
		cmd.Dir = m.Jail.Root()
	}
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		said := strings.TrimSpace(stdout.String() + "\n" + stderr.String())
		return stdout.String(), fmt.Errorf("%s: %w: %s", command[0], err, m.mask(said[max(0, len(said)-1000):]))
	}
	return stdout.String(), nil
}
