package install

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/guard/config"
)

// toy is an agent with two events.
type toy struct{ hook.Adapter }

func (toy) Name() string { return "toy" }

func (toy) Hooks(command string) []hook.Hook {
	handler := hook.Protocol{Listeners: []hook.Listener{{Stop: hook.ByBlock}}}.Handlers(command)[0]
	entry, _ := json.Marshal(map[string][]map[string]string{"hooks": {{"command": handler.Command}}})
	return []hook.Hook{{Event: "Before", Entry: entry}, {Event: "After", Entry: entry}}
}

func installerFor(t *testing.T, content string) Installer {
	dir := t.TempDir()
	in := Installer{Adapter: toy{}, Dirs: config.Dirs{State: filepath.Join(dir, "state")}, Path: filepath.Join(dir, "settings.json")}
	if err := os.WriteFile(in.Path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return in
}

func contentOf(in Installer) string {
	content, _ := os.ReadFile(in.Path)
	return string(content)
}

func FuzzInstallIsReversible(f *testing.F) {
	for _, seed := range []string{
		"", " \n", "{}", "{ }\n", "\ufeff{\r\n\t\"a\": 1\r\n}\r\n", `{"a":1e3 , "b":"\u00e9"}`,
		`{"hooks":{}}`, `{"hooks": { "Before": [ ] }, "z": null}`, `{"hooks":{"Other":[]}}`,
		`{"hooks":{"After":[{"hooks":[]}, 7 ,{"hooks":[{"command":"mine"},{"command":1}]} ]}}`,
		`{"hooks":{"Before":[1]},"hooks":{"After":[],"After":[]}}`, `{"ho\u006fks":{}}`,
		`{"a":1,}`, "// c\n{}", `[]`, `{"hooks":null}`, `{"hooks":{"Before":{}}}`, "\xff\xfe{\x00}\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, original string) {
		in := installerFor(t, original)
		if _, err := in.Install("old hook toy"); err != nil {
			if contentOf(in) != original || !strings.Contains(err.Error(), in.Path) {
				t.Fatalf("a refused file must be named and kept: %v", err)
			}
			return
		}
		_, err := in.Install("new hook toy")
		again, err2 := in.Install("new hook toy")
		installed, err3 := ReadSettings(in.Path)
		if err := errors.Join(err, err2, err3); err != nil || again.Changed ||
			!installed.Has(in.Dirs.Receipt(in.Path).Hooks) || strings.Count(contentOf(in), " hook toy ||") != 2 {
			t.Fatalf("%v; changed again: %t\n%s", err, again.Changed, contentOf(in))
		}
		if _, err := in.Uninstall(); err != nil || contentOf(in) != original {
			t.Fatalf("%v: %q came back as %q", err, original, contentOf(in))
		}
	})
}

func TestCommentsAndTrailingCommas(t *testing.T) {
	for _, original := range []string{
		"{\n  \"a\": 1, // mine\n}\n", `{"hooks":{"Before":[{"hooks":[1,],} , ],},}`, `{"hooks":{"Before":[1 /* mine */]}}`,
	} {
		if _, err := ParseSettings("f", []byte(original), false); err == nil || !strings.Contains(err.Error(), "takes no comments") {
			t.Errorf("%s: for a strict agent, got %v", original, err)
		}
		s, err := ParseSettings("f", []byte(original), true)
		if err != nil {
			t.Fatal(err)
		}
		empty, err := s.add(toy{}.Hooks("ours"))
		if err == nil {
			s, err = ParseSettings("f", s.Bytes(), true)
		}
		if err != nil {
			t.Fatal(err)
		}
		if n := s.remove(func(string) bool { return true }, empty); n != 2 || string(s.Bytes()) != original {
			t.Errorf("%s came back as %s, less %d hooks", original, s.Bytes(), n)
		}
	}
}

func TestInstallFollowsTheLayout(t *testing.T) {
	in := installerFor(t, "{\r\n\t\"a\": 1\r\n}\r\n")
	change, err := in.Install("c hook toy")
	const start = "{\r\n\t\"a\": 1,\r\n\t\"hooks\": {\r\n\t\t\"Before\": [\r\n\t\t\t{\r\n\t\t\t\t\"hooks\": [\r\n"
	if got := string(change.Content); err != nil || !strings.HasPrefix(got, start) || !strings.HasSuffix(got, "\t\t]\r\n\t}\r\n}\r\n") {
		t.Errorf("%v: %q", err, got)
	}
}

func TestUninstallKeepsLaterEditsAndNeedsNoReceipt(t *testing.T) {
	ours, _ := json.Marshal(hook.Protocol{Listeners: []hook.Listener{{}}}.Handlers("c hook toy")[0].Command)
	in := installerFor(t, `{"hooks":{"Before":[{"hooks":[{"command":"mine"} ,{"command":`+string(ours)+`}]}],"After":[{"hooks":[{"command":`+string(ours)+`}]}]},"b":2}`)
	const want = `{"hooks":{"Before":[{"hooks":[{"command":"mine"}]}]},"b":2}`
	if _, err := in.Uninstall(); err != nil || contentOf(in) != want {
		t.Errorf("%v: %s", err, contentOf(in))
	}
}
