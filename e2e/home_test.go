//go:build e2e && linux

package e2e

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// Without CORDON_HOME, the private home lies in ~/.local/state/cordon, a name that the firewall guards.
func TestOrdinaryWorkInTheDefaultLayout(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		agent
		// write names the agent's tool and its arguments, and note is a file that it keeps in its home.
		write []string
		note  string
	}{
		{claudeCode, []string{"Write", "file_path", "content"}, "/.claude/plans/tidy.md"},
		{codexCLI, nil, "/.codex/memories/tidy.md"},
		{geminiCLI, []string{"write_file", "file_path", "content"}, "/.gemini/tmp/project/memory/MEMORY.md"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const prompt, control = "Tidy up and commit.", "Look around."
			m := newMachine(t)
			m.env = slices.DeleteFunc(m.env, func(entry string) bool { return strings.HasPrefix(entry, "CORDON_HOME=") })
			m.write("go.mod", "module m\n")
			m.write(m.home+"/go/pkg/mod/dep/dep.go", "from-the-store\n")
			m.commitAll()
			use := func(command string) mockmodel.Turn { return mockmodel.Use(c.shell(command)) }
			takeNote := func(heard mockmodel.Conversation) mockmodel.Reply {
				path := regexp.MustCompile(`/\S+/\.local/state/cordon/home-\w+`).FindString(heard.Text()) + c.note
				if c.write == nil {
					return use("apply_patch <<'END'\n*** Begin Patch\n*** Add File: " + path + "\n+from-the-note\n*** End Patch\nEND")(heard)
				}
				return callOf(c.write, path, "from-the-note\n")(heard)
			}
			m.script(script(prompt, use("echo $HOME"), takeNote,
				use("mkdir -p ~/.cache/tool && echo from-the-cache > ~/.cache/tool/last && cp ~/go/pkg/mod/dep/dep.go $TMPDIR/copy"),
				use("cat ~"+c.note+" ~/.cache/tool/last "+m.home+"/go/pkg/mod/dep/dep.go $TMPDIR/copy > seen.txt"),
				use("git switch -c tidy && git stash -u && git stash pop && git add -A && git commit -m Tidy"),
			), script(control, use("date > ~/../cordon.db")))
			c.settings(m)
			run := func(prompt string) string {
				return m.containAll(m.keyAndModel(c.agent), append([]string{c.name}, c.args(prompt)...)...)
			}

			m.wantNoBlock(run(prompt))

			wantIn(t, "the commit", m.run("git", "show", "tidy:seen.txt"), "from-the-note\nfrom-the-cache\nfrom-the-store\nfrom-the-store\n")
			for _, req := range m.model.Requests() {
				if bytes.Contains(req.Body, []byte("Cordon's sandbox")) {
					t.Fatal("the model was told of a block")
				}
			}
			wantIn(t, "the summary", run(control), "guard-tampering")
		})
	}
}
