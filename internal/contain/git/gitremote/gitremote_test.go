package gitremote_test

import (
	"testing"

	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

func FuzzParse(f *testing.F) {
	for raw, want := range map[string]string{
		"git@git.example:a/b.git": "git@git.example:a/b.git", "Work:a/b": "Work:a/b", "ssh://git.example/~me/b": "git.example:~me/b",
		"git+ssh://git@git.example:2222/a/b": "ssh://git@git.example:2222/a/b", "https://me:word@git.example/a/b/": "https://git.example/a/b",

		"-oProxyCommand=x:a": "", "ssh://-x/a": "", "ssh://-x@git.example/a": "", "git.example:-a": "", "git.example:a';x'": "", "git.example:a b": "",
		"git.example:a/../b": "", "a`x`@git.example:a": "", "ext::sh": "", "file:///a": "", "git://git.example/a": "", "../a": "", "a/b:c": "", "https://git.example/": "",
	} {
		if u, ok := gitremote.Parse(raw); ok != (want != "") || ok && u.String() != want {
			f.Errorf("%s: got %s, %v; want %q", raw, u, ok, want)
		}
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if u, ok := gitremote.Parse(raw); ok {
			if again, ok := gitremote.Parse(u.String()); !ok || !again.Same(u) {
				t.Errorf("%q became %q", raw, u)
			}
		}
	})
}
