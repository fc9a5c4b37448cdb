package gitdeps_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitdeps"
)

func TestFind(t *testing.T) {
	id := strings.Repeat("ab", 20)
	for _, c := range []struct{ file, content, want string }{
		{".gitmodules", "[submodule \"a\"]\nurl = ../lib.git\n[submodule \"b\"]\nurl = ext::sh\n", "https://git.example/acme/lib.git"},
		{"package-lock.json", `"resolved": "git+ssh://git@git.example/a/b.git#ID", "funding": {"url": "git+https://evil.example/x"}`, "https://git.example/a/b.git ID"},
		{"yarn.lock", `  resolved "https://codeload.github.com/a/b/tar.gz/ID"`, "https://github.com/a/b ID"},
		{"pnpm-lock.yaml", "  resolution: {commit: ID, repo: https://git.example/a/b.git, type: git}\n", "https://git.example/a/b.git ID"},
		{"Cargo.lock", `source = "git+https://git.example/a/b?branch=x#ID"`, "https://git.example/a/b ID"},
		{"uv.lock", `source = { git = "https://git.example/a/b?rev=v1#ID" }`, "https://git.example/a/b ID"},
		{"poetry.lock", "type = \"git\"\r\nurl = \"https://git.example/a/b\"\r\nresolved_reference = \"ID\"", "https://git.example/a/b ID"},
		{"Gemfile.lock", "GIT\n  remote: git@git.example:a/b.git\n  revision: ID\nGEM\n  remote: https://gems.example/x\n", "https://git.example/a/b.git ID"},
	} {
		var got []string
		for _, d := range gitdeps.Find(c.file, []byte(strings.ReplaceAll(c.content, "ID", id)), "git@git.example:acme/app.git") {
			got = append(append(got, d.URL.Web().String()), d.Commits...)
		}
		if strings.Join(got, " ") != strings.ReplaceAll(c.want, "ID", id) {
			t.Errorf("%s: got %q, want %s", c.file, got, c.want)
		}
	}
}
