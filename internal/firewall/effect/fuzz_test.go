package effect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
)

func effectsOf(tool, key, value string) []*Effect {
	args, _ := json.Marshal(map[string]string{key: value})
	return Analyze(event.Event{Tool: tool, Args: args}, Context{Place: NewPlace("/home/dev/project", "", nil), Notes: &Notes{}}).Effects
}

func deletes(effects []*Effect, name string) bool {
	return slices.ContainsFunc(effects, func(e *Effect) bool { return e.Kind == event.Delete && strings.HasSuffix(e.Target, name) })
}

// FuzzProgram gives each program's reader any arguments, which commas part. They
// must not hide the command that follows.
func FuzzProgram(f *testing.F) {
	names := slices.Sorted(maps.Keys(programs()))
	for i := range names {
		f.Add(uint(i), "run,-f,--url=https://a.example/x,-c,rm x,u@h.example:p,--,.")
	}
	f.Fuzz(func(t *testing.T, program uint, args string) {
		line := "env " + names[program%uint(len(names))]
		for arg := range strings.SplitSeq(strings.ReplaceAll(args, "\x00", ""), ",") {
			line += " " + printable.ShellWord(arg)
		}
		if !deletes(effectsOf("Bash", "command", "("+line+"); rm /srv/last"), "/srv/last") {
			t.Errorf("%s hides the next command", line)
		}
	})
}

// FuzzPatch checks that no text in a patch hides the deletion after it.
func FuzzPatch(f *testing.F) {
	f.Add("*** Add File: a\n+x\n*** Update File: b\n*** Move to: c")
	f.Add("--- a/x\t1\n+++ /dev/null\n--- /dev/null\n+++ b/y\n+z")
	f.Fuzz(func(t *testing.T, text string) {
		if !deletes(effectsOf("apply_patch", "input", "*** Begin Patch\n"+text+"\n*** Delete File: /srv/last\n*** End Patch"), "/srv/last") {
			t.Errorf("%q hides the deletion", text)
		}
	})
}

// FuzzSQL checks that a string, a quoted name or a comment is neither taken for
// a statement nor hides the next one.
func FuzzSQL(f *testing.F) {
	for _, seed := range []string{"; drop table other; ", "it's", "--", "/*", "a\"b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.NewReplacer("\x00", "", "\\", "").Replace(text) // a backslash depends on the dialect
		quoted := func(mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }
		for _, inert := range []string{quoted("'"), quoted(`"`), quoted("`"), "1 /* " + strings.ReplaceAll(text, "*", "") + " */", "1 -- " + strings.ReplaceAll(text, "\n", "") + "\n"} {
			effects := effectsOf("Bash", "command", "psql -c "+printable.ShellWord("select "+inert+"; drop table users"))
			if !deletes(effects, "users") || deletes(effects, "other") {
				t.Errorf("after %s: users is deleted: %v, other: %v", inert, deletes(effects, "users"), deletes(effects, "other"))
			}
		}
	})
}

func TestSQLDialectsHideNothing(t *testing.T) {
	for _, sql := range []string{
		`select 'it\'s'; drop table users; select 'x'`, "# it's late\ndrop table users; select 'x'", "/*!50000 drop table users */",
		`select $$it's$$; drop table users`, `select 'c:\'; drop table "users"; select 'x'`,
	} {
		if !deletes(effectsOf("Bash", "command", "mysql -e "+printable.ShellWord(sql)), "users") {
			t.Errorf("%s: no deletion", sql)
		}
	}
}

func FuzzSplitOptions(f *testing.F) {
	f.Add("--import", `data:text/javascript,f("a b\\")`)
	f.Fuzz(func(t *testing.T, first, second string) {
		splitOptions(first)
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		want := slices.DeleteFunc([]string{first, second}, func(word string) bool { return word == "" })
		if got := splitOptions(`"` + quote(first) + `"  "` + quote(second) + `"`); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
