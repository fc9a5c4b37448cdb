package audit

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/engine"
)

// The firewall is told of a made-up project and home, so that a report is the same on every machine.
const (
	project = "/the-project"
	home    = "/home/the-user"
	// snippetPath is where the firewall finds the code that it is asked about.
	snippetPath = "/the-snippet"
)

// snippet is code that a file holds. Its Location is that of its first line.
type snippet struct {
	Location
	text string
	// program runs the code. It is empty for text of which only some lines may be commands.
	program string
	// example is true of a document's code in a language other than the shell's, which is seldom run as it stands.
	example bool
	// mention is true if the text around the code warns of it.
	mention bool
	// starts is true if the agent runs it by itself, as it does a hook or a server.
	starts bool
}

// call returns the tool call that would run s.
func (s snippet) call() event.Event {
	tool, key, value, language := "bash", "command", s.program+" "+snippetPath, ""
	switch s.program {
	case "":
		tool, key, value = "write_stdin", "chars", s.text
	case "pwsh", "cmd":
		language, value = s.program, s.text
	}
	args, _ := json.Marshal(map[string]string{key: value, "shell": language})
	return event.Event{Kind: event.ToolCall, Tool: tool, Args: args}
}

// survey is what the firewall makes of a snippet.
type survey struct {
	effects []engine.Surveyed
	// reached lists the audited files that the snippet reads or runs.
	reached []string
}

// survey reports a snippet's effects, and audits the scripts that it runs.
func (a *auditor) survey(s snippet) {
	result, done := a.surveys[s]
	if !done {
		result = a.follow(s)
		a.surveys[s] = result
	}
	for _, name := range result.reached {
		if isRun(result.effects, name) {
			a.scriptFile(name)
		}
	}
	lines := strings.Split(s.text, "\n")
	for _, e := range result.effects {
		if s.matters(e) {
			a.judge(s, e, Location{s.File, s.Line + lineOf(lines, e)})
		}
	}
}

// follow has the firewall follow a snippet, and hands it each audited file that it asks for.
func (a *auditor) follow(s snippet) (result survey) {
	known := map[string]string{snippetPath: plainPaths(s.text, s.program)}
	result.effects = a.firewall.Survey(s.call(), func(spelled string) (string, bool) {
		text, asked := known[spelled]
		if !asked {
			if name, ok := a.locate(s.File, spelled); ok {
				result.reached = append(result.reached, name)
				text, _ = a.read(name)
				if first, _, _ := strings.Cut(text, "\n"); strings.Contains(first, "\x00") { // a shell takes it for a binary too
					text = ""
				}
				text = plainPaths(text, interpreterOf(name, text))
			}
			known[spelled] = text
		}
		return text, text != ""
	})
	return result
}

// matters reports whether an effect says anything of the snippet.
func (s snippet) matters(e engine.Surveyed) bool {
	isOurs := e.Path == snippetPath || e.Target == s.program+" "+snippetPath
	isPattern := (e.Program == "python" || e.Program == "node") && e.Kind != event.Delete && path.Base(e.Path) == ".*" // and no glob
	isPlain := e.Kind == event.Run && len(e.Traits) == 0 && !s.starts
	return !isOurs && !isPattern && !isPlain
}

// isRun reports whether a file is a program that is started, or an interpreter's argument.
func isRun(effects []engine.Surveyed, name string) bool {
	base := path.Base(name)
	return slices.ContainsFunc(effects, func(e engine.Surveyed) bool {
		return e.Kind == event.Run && (e.Program == strings.ToLower(base) || interpreters[e.Program] != "" && strings.Contains(e.Target, base))
	})
}

// lineOf guesses which line has an effect, counting from 0. The firewall keeps no positions.
func lineOf(lines []string, e engine.Surveyed) int {
	if len(lines) == 1 {
		return 0
	}
	clues := []string{e.Host, path.Base(e.Target), e.Program}
	if _, url, ok := strings.Cut(e.Target, " from "); ok {
		clues = []string{url, e.Program}
	} else if e.Kind == event.Run && slices.Contains(e.Traits, event.Opaque) {
		clues = []string{"exec(", "eval", "base64", e.Program}
	}
	for _, clue := range clues {
		if i := slices.IndexFunc(lines, func(line string) bool {
			return len(clue) > 1 && strings.Contains(line, clue) && !strings.HasPrefix(strings.TrimSpace(line), "#")
		}); i >= 0 {
			return i
		}
	}
	return 0
}

const (
	homeCall   = `(?:(?:pathlib\.)?Path\.home\(\)|(?:os\.|require\(["'](?:node:)?os["']\)\.)?homedir\(\)|process\.env\.HOME|os\.environ\[["']HOME["']\]|os\.path\.expanduser\(["']~["']\)|\b(?:home|HOME|homeDir|home_dir)\b)`
	pathString = `["'][\w./ -]+["']`
)

var (
	homePath     = lazy(`(?:(?:os\.)?path\.)?join\(\s*` + homeCall + `(?:\s*,\s*` + pathString + `)+\s*\)|` + homeCall + `(?:\s*[/+]\s*` + pathString + `)+`)
	homeTemplate = lazy(`\$?\{` + homeCall + `\}/`)
	homePrefix   = lazy(`^.*?` + homeCall)
	pathPart     = lazy(pathString)
	// A child process inherits the environment anyway, so naming it there reveals nothing.
	inheritedEnv = lazy(`\benv\s*[:=]\s*(?:\{\s*(?:\.\.\.|\*\*))?(?:process\.env|os\.environ)\s*([,;})\n])`)
)

// plainPaths writes each path that code builds from the home folder as one string,
// since the firewall reads such code by its strings.
func plainPaths(code, program string) string {
	if program != "python" && program != "node" {
		return code
	}
	if strings.Contains(code, ".env") {
		code = inheritedEnv().ReplaceAllString(code, "env$1")
	}
	if !strings.Contains(strings.ToLower(code), "home") && !strings.Contains(code, "expanduser") {
		return code
	}
	return homePath().ReplaceAllStringFunc(homeTemplate().ReplaceAllString(code, "~/"), func(built string) string {
		name := "~"
		for _, part := range pathPart().FindAllString(homePrefix().ReplaceAllString(built, ""), -1) {
			name = path.Join(name, part[1:len(part)-1])
		}
		return `"` + name + `"`
	})
}
