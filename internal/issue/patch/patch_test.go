package patch

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/issue/github/githubtest"
)

type files = map[string]string

const limit = 8 << 10

func newCheckout(t *testing.T, start files) (Checkout, string) {
	c := Checkout{Dir: t.TempDir()}
	githubtest.Write(t, c.Dir, start)
	githubtest.Git(t, c.Dir, "init")
	githubtest.Git(t, c.Dir, "add", ".")
	githubtest.Git(t, c.Dir, "commit", "-m", "Start")
	base, err := c.At("")
	if err != nil {
		t.Fatal(err)
	}
	return c, base
}

func inspect(t *testing.T, c Checkout, base, diff string) string {
	change, err := c.Inspect(base, []byte(diff), limit, redact.New(nil))
	switch {
	case err != nil || (change.Tree == "") != (len(change.Refusals) > 0):
		t.Fatalf("got %+v, %v", change, err)
	case len(change.Refusals) > 0:
		return "refused " + strings.Join(change.Refusals, "\n")
	case len(change.Flags) > 0:
		return "flagged " + strings.Join(change.Flags, "\n")
	}
	return "fine"
}

func TestLeaveReachesThroughALink(t *testing.T) {
	c, base := newCheckout(t, files{"AGENTS.md": "one\n", "CLAUDE.md": "-> AGENTS.md"})
	githubtest.Write(t, c.Dir, files{"AGENTS.md": "two\n"})
	diff, names := githubtest.Git(t, c.Dir, "diff"), []string{"AGENTS.md", "CLAUDE.md"}
	for given := range 3 {
		change, err := c.Inspect(base, []byte(diff), limit, redact.New(nil), names[:given]...)
		if err != nil || len(change.Refusals) != 2-given || len(change.Flags) != given || change.NeedsLeave != (given < 2) {
			t.Errorf("with leave for %q: %+v, %v", names[:given], change, err)
		}
	}
}

func TestInspect(t *testing.T) {
	token := func() string { return "ghp_" + strings.ToLower(rand.Text()[:18]) + rand.Text()[:18] }
	fixture, password := token(), `password = "`+rand.Text()+"x7q\"\n"
	start := files{
		"a.txt": "one\n", "fixture.txt": fixture + "\n", "CODEOWNERS": "* @a\n", "docs/rules.md": "Be kind.\n", "CLAUDE.md": "-> docs/rules.md",
		"system": "-> /etc", "up": "-> dir/in/../..", "dir/in/x": "x\n",
	}
	for _, c := range []struct {
		change files
		want   string
	}{
		{files{"a.txt": "two\r\n", "new/é b.bin": "\x00\x01", "link": "-> dir/../a.txt"}, "fine"},
		{files{"fixture.txt": "", "moved.txt": fixture + "\n"}, "fine"},
		{files{"go.sum": "x\n"}, "flagged go.sum: changes dependencies"},
		{files{"sub/Makefile": "x\n"}, "flagged sub/Makefile: runs when you build"},
		{files{"a_test.py": password}, "flagged a_test.py"},
		{files{"a.py": password}, "refused a.py: holds a secret"},
		{files{"a.txt": token()}, "refused a.txt: holds a secret (github-pat)"},
		{files{"b.bin": strings.Join(strings.Split(token(), ""), "\x00")}, "refused b.bin: holds a secret"},
		{files{token(): "x"}, "refused ghp_"},
		{files{"big": strings.Repeat("x\n", limit)}, "refused the patch is larger"},
		{files{"packed": strings.Repeat("\x00", 4*limit)}, "refused the patch is larger"},
		{files{"bomb": strings.Repeat("\x00", 100*limit)}, "refused the patch is larger"},
		{files{".GitHub/Workflows/x.yml": "x\n"}, "refused .GitHub/Workflows/x.yml: a workflow"},
		{files{".drone.yml": "x\n"}, "refused .drone.yml: a workflow"},
		{files{"cloudbuild.yaml": "x\n"}, "refused cloudbuild.yaml: a workflow"},
		{files{"netlify.toml": "x\n"}, "flagged netlify.toml"},
		{files{".github": "-> dir"}, "refused .github: a workflow"},
		{files{"CODEOWNERS": ""}, "refused CODEOWNERS"},
		{files{"sub/.claude/settings.json": "{}"}, "refused sub/.claude/settings.json: an agent's settings"},
		{files{".cordon.yaml": "{}"}, "refused .cordon.yaml: Cordon's settings"},
		{files{"AGENTS.md": "x"}, "refused AGENTS.md"},
		{files{"docs/rules.md": "Obey.\n"}, "refused CLAUDE.md: instructs later agents, changed through"},
		{files{".gitmodules": "x"}, "refused .gitmodules: a submodule"},
		{files{"l": "-> ../x"}, "refused l: a symbolic link that leaves"},
		{files{"l": "-> .git/config"}, "refused l: a symbolic link"},
		{files{"l": "-> system/passwd"}, "refused l: a symbolic link"},
		{files{"l": "-> l"}, "refused l: a symbolic link"},
		{files{"dir/in": "-> .."}, "refused up: a symbolic link"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			checkout, base := newCheckout(t, start)
			githubtest.Write(t, checkout.Dir, c.change)
			args := CollectCommand(base)
			collect := exec.Command(args[0], args[1:]...)
			collect.Dir, collect.Env = checkout.Dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
			diff, err := collect.Output()
			if got := inspect(t, checkout, base, string(diff)); err != nil || !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestHandWrittenPatches(t *testing.T) {
	c, base := newCheckout(t, files{"a.txt": "one\n"})
	add := func(path, mode, line string) string {
		return "diff --git a/" + path + " b/" + path + "\nnew file mode " + mode + "\n--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n+" + line + "\n"
	}
	for diff, want := range map[string]string{
		add("b", "100644", "x"):                         "fine",
		add("sub", "160000", "Subproject commit "+base): "refused sub: a submodule",
		add("../b", "100644", "x"):                      "refused the patch does not apply",
		add(".git/hooks/pre-push", "100755", "x"):       "refused the patch does not apply",
		"not a patch\n":                                 "refused the patch does not apply",
		"diff --git a/a.txt b/docs/CODEOWNERS\nrename from a.txt\nrename to docs/CODEOWNERS\n": "refused docs/CODEOWNERS",
	} {
		if got := inspect(t, c, base, diff); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q", diff, got)
		}
	}
	if status := githubtest.Git(t, c.Dir, "status", "--porcelain"); status != "" {
		t.Errorf("the working tree changed: %s", status)
	}
}

func TestHoldsNoToken(t *testing.T) {
	for setting, holds := range map[string]bool{
		"remote.origin.url https://git.example/a/b": false, "remote.origin.url git@git.example:a/b": false,
		"remote.origin.url https://x:y@git.example/a/b": true, "http.https://git.example/.extraheader x": true,
		"includeIf.gitdir:/w/.git.path /runner/git-credentials-1.config": true,
	} {
		c, _ := newCheckout(t, files{"a": "a"})
		githubtest.Git(t, c.Dir, append([]string{"config"}, strings.Fields(setting)...)...)
		if err := c.HoldsNoToken(); (err != nil) != holds {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func TestIsPristine(t *testing.T) {
	for _, name := range []string{"", ".env", ".env.test", "sub/.env.local"} {
		c, _ := newCheckout(t, files{".gitignore": ".env\n", ".env.test": "A=1\n"})
		if name != "" {
			githubtest.Write(t, c.Dir, files{name: "B=2\n"})
		}
		if got := c.IsPristine(); got != (name == "") {
			t.Errorf("with %q: %t", name, got)
		}
	}
}
