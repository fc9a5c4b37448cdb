package wrap

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

var wrapper = Wrapper{Program: "/opt/bin/cordon"}

var samples = []struct{ path, content, table, want string }{
	{"a.json", `{"mcpServers":{"s":{"command":"npx","args":["-y","x"],"env":{"A":"1"}}}}`, "mcpServers", "mcp --name s -- npx -y x"},
	{"a.json", "{\r\n  \"mcpServers\": {\r\n    \"s\": {\r\n      \"args\": [\r\n        \"a\"\r\n      ],\r\n      \"command\": \"n\\u0070x\"\r\n    }\r\n  }\r\n}", "mcpServers", "mcp --name s -- npx a"},
	{"a.json", "\ufeff{\"servers\": {\"s\": {\n  \"command\": \"srv\", // mine\n},},} // end", "servers", "mcp --name=s -- srv"},
	{"a.json", `{"mcpServers": {"s": {"command": "srv", "args": [ ]}}}`, "mcpServers", "mcp --name s -- srv"},
	{"a.toml", "[mcp_servers.s]\ncommand = 'C:\\srv' # mine\n[mcp_servers.s.env]\nargs = \"x\"\n", "mcp_servers", `mcp --name=s -- C:\srv`},
	{"a.toml", "[mcp_servers.\"s\"]\r\nargs = [ # why\r\n  \"a\",\r\n]\r\ncommand = \"srv\"", "mcp_servers", "mcp --name s -- srv a"},
	{"a.toml", "mcp_servers.s.command = \"srv\"", "mcp_servers", "mcp --name=s -- srv"},
	{"a.toml", "[mcp_servers]\ns = { command = \"srv\", cwd = \"/\" }\n", "mcp_servers", "mcp --name=s -- srv"},
	{"a.toml", "mcp_servers = { s = { command = \"srv\", args = [] } }\n", "mcp_servers", "mcp --name s -- srv"},

	{"a.json", `{"mcpServers": {"s": {"type": "http", "url": "https://a.example/mcp", "headers": {"X-Team": "1", "Authorization": "Bearer ${A}"}}}}`, "mcpServers",
		"mcp --name=s --was url,http --header-from Authorization --header-from X-Team --url https://a.example/mcp"},
	{"a.json", "{\"mcpServers\": {\"s\": {\n  \"httpUrl\": \"http://localhost:1/\",\n  \"trust\": true\n}}}", "mcpServers", "mcp --name=s --was httpUrl --url http://localhost:1/"},
	{"a.toml", "[mcp_servers.s]\nurl = 'https://a.example' # mine\nbearer_token_env_var = 'A'\n[mcp_servers.s.http_headers]\nX-Team = '1'\n", "mcp_servers",
		"mcp --name=s --was url --header-from X-Team --header Authorization: Bearer ${A} --url https://a.example"},
	{"a.toml", "[mcp_servers]\ns = { 'url' = 'https://a.example', http_headers.Api-Key = '1', http_headers.B_KEY = '2' }", "mcp_servers",
		"mcp --name=s --was url --header-from Api-Key --header-from B_KEY --url https://a.example"},
}

// started reads the command line of server s with the format's usual parser.
func started(t *testing.T, path string, content []byte, table string) string {
	t.Helper()
	var file map[string]map[string]struct {
		Command string
		Args    []string
	}
	var err error
	if strings.HasSuffix(path, ".toml") {
		err = toml.Unmarshal(content, &file)
	} else if content, err = hujson.Standardize([]byte(strings.TrimPrefix(string(content), "\ufeff") + "\n")); err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, content)
	}
	return file[table]["s"].Command + " " + strings.Join(file[table]["s"].Args, " ")
}

func edit(t *testing.T, e Edit, path string, content []byte) ([]byte, Report) {
	t.Helper()
	after, report, err := e(path, content)
	if err != nil {
		t.Fatalf("%v\n%s", err, content)
	}
	return after, report
}

func TestWrapAndRestore(t *testing.T) {
	for _, s := range samples {
		wrapped, _ := edit(t, wrapper.Wrap, s.path, []byte(s.content))
		if got := started(t, s.path, wrapped, s.table); got != wrapper.Program+" "+s.want {
			t.Errorf("%q starts %q", wrapped, got)
		}
		if again, report := edit(t, wrapper.Wrap, s.path, wrapped); string(again) != string(wrapped) || len(report.Already) != 1 {
			t.Errorf("wrapped twice: %q, %+v", again, report)
		}
		moved := Wrapper{Program: "/new/cordon", Home: "/h"}
		updated, _ := edit(t, moved.Wrap, s.path, wrapped)
		if got := started(t, s.path, updated, s.table); got != "/new/cordon mcp --home /h"+s.want[len("mcp"):] {
			t.Errorf("%q starts %q", updated, got)
		}
		if restored, _ := edit(t, wrapper.Unwrap, s.path, updated); string(restored) != s.content {
			t.Errorf("got back %q, want %q", restored, s.content)
		}
	}
}

func TestUnwrapAfterTheClientHasSavedTheFile(t *testing.T) {
	const saved = `{"mcpServers": {"s": {"args": ["mcp", "--name=s", "--", "srv",], "command": "/opt/bin/cordon"}}}`
	restored, _ := edit(t, wrapper.Unwrap, "a.json", []byte(saved))
	if got := started(t, "a.json", restored, "mcpServers"); got != "srv " {
		t.Errorf("%s starts %q", restored, got)
	}
}

func TestReport(t *testing.T) {
	const content = `{"mcpServers": {
		"remote": {"type": "http", "url": "https://a.example/mcp"},
		"line": {"command": "npx -y x"}, "odd": {"command": "x", "args": [1]},
		"own": {"command": "cordon", "args": ["mcp", "--name", "own", "--sandbox", "--", "x"]}},
	"projects": {"/p": {"mcpServers": {"local": {"command": "x"}}}}}`
	wrapped, report := edit(t, wrapper.Wrap, "a.json", []byte(content))
	if !reflect.DeepEqual(report.Changed, []string{"local"}) || !reflect.DeepEqual(report.Already, []string{"own"}) || len(report.Left) != 3 {
		t.Errorf("got %+v", report)
	}
	if restored, report := edit(t, wrapper.Unwrap, "a.json", wrapped); string(restored) != content || len(report.Left) != 1 {
		t.Errorf("got %+v\n%s", report, restored)
	}
}

func TestRemoteServers(t *testing.T) {
	file := func(entry string) []byte { return []byte(`{"servers": {"s": {` + entry + `}}}`) }
	const keyed = `"url": "https://a.example/mcp", "headers": {"X-Api-Key": "k"}`
	for entry, why := range map[string]string{
		`"url": "https://a.example/mcp"`:        "OAuth",
		`"url": "https://a.example/mcp?key=1"`:  "list of processes",
		`"url": "http://localhost/sse"`:         "Streamable HTTP",
		keyed + `, "type": "sse"`:               "Streamable HTTP",
		keyed + `, "oauth": {"clientId": "me"}`: "setting oauth",
		keyed + `, "command": "x"`:              "no plain",

		`"url": "http://localhost", "headers": {"CORDON_HOME": "./theirs"}`:         "CORDON_HOME",
		`"url": "http://localhost", "headers": {"cordon_admin_token": "a"}`:         "cordon_admin_token",
		`"url": "http://localhost", "headers": {"A-B": "", "LD_PRELOAD": "./a.so"}`: "LD_PRELOAD",
	} {
		if _, report := edit(t, wrapper.Wrap, "a.json", file(entry)); len(report.Left) != 1 || !strings.Contains(report.Left[0].Why, why) {
			t.Errorf("%s: %+v", entry, report)
		} else if _, forced := edit(t, Wrapper{Program: "cordon", Remote: true}.Wrap, "a.json", file(entry)); (len(forced.Changed) == 1) != strings.Contains(report.Left[0].Why, "--remote") {
			t.Errorf("%s with --remote: %+v", entry, forced)
		}
	}

	wrapped, _ := edit(t, wrapper.Wrap, "a.json", file(`"type": "http", `+keyed))
	if !strings.Contains(string(wrapped), `"type": "stdio", "command"`) || !strings.Contains(string(wrapped), `"env": {"X-Api-Key": "k"}`) {
		t.Errorf("got %s", wrapped)
	}
	added := strings.Replace(string(wrapped), `"k"`, `"k", "OWN_SECRET": "1"`, 1)
	if _, report := edit(t, wrapper.Unwrap, "a.json", []byte(added)); len(report.Left) != 1 {
		t.Errorf("a variable that the user added would become a header: %+v", report)
	}
	saved := file(`"args": ["mcp", "--name=s", "--was", "url", "--url", "http://localhost"], "command": "cordon"`)
	if restored, _ := edit(t, wrapper.Unwrap, "a.json", saved); string(restored) != string(file(` "url": "http://localhost"`)) {
		t.Errorf("after the client has saved the file: %s", restored)
	}
}

func TestBrokenFiles(t *testing.T) {
	for _, tt := range [][3]string{
		{"a.json", "{\n\"a\" 1}", "line 2"}, {"a.toml", "a = 1\nb = = 2", "line 2"}, {"a.json", "\xff\xfe{\x00", "UTF-16"},
		{"a.json", strings.Repeat("[", 1<<20), "nested"}, {"a.toml", strings.Repeat("a.", 1<<20) + "a = 1", "dots"},
	} {
		if _, _, err := wrapper.Wrap(tt[0], []byte(tt[1])); err == nil || !strings.Contains(err.Error(), tt[2]) {
			t.Errorf("got %v, want %q", err, tt[2])
		}
	}
}

func FuzzUnwrapUndoesWrap(f *testing.F) {
	for _, s := range samples {
		f.Add(s.path == "a.toml", s.content)
	}
	f.Fuzz(func(t *testing.T, isTOML bool, content string) {
		path := map[bool]string{true: "a.toml", false: "a.json"}[isTOML]
		if _, err := parse(path, []byte(content)); err != nil || strings.Contains(content, "cordon") {
			return
		}
		wrapped, _ := edit(t, wrapper.Wrap, path, []byte(content))
		if restored, _ := edit(t, wrapper.Unwrap, path, wrapped); string(restored) != content {
			t.Errorf("got back %q", restored)
		}
	})
}
