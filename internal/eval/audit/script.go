package audit

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// interpreters maps a file's extension, or a fenced block's language, to the program that runs it.
var interpreters = map[string]string{
	"sh": "bash", "bash": "bash", "zsh": "bash", "ksh": "bash", "command": "bash", "py": "python", "python": "python", "python3": "python",
	"js": "node", "mjs": "node", "cjs": "node", "ts": "node", "mts": "node", "javascript": "node", "typescript": "node", "node": "node",
	"rb": "ruby", "ruby": "ruby", "pl": "perl", "perl": "perl", "php": "php", "ps1": "pwsh", "powershell": "pwsh", "pwsh": "pwsh", "bat": "cmd", "cmd": "cmd",
}

// maxProgramBytes bounds a script that is read together with its imports. The firewall does not
// trace values in such code, so in a larger program every credential would seem to reach every host.
const maxProgramBytes = 16 << 10

// lazy compiles a pattern on first use, so that a hook call does not pay for it.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	scriptName   = lazy(`[\w./~@-]*\w\.(?:sh|bash|zsh|py|[mc]?js|m?ts|rb|pl|ps1)\b`)
	pythonImport = lazy(`(?m)^\s*(?:from\s+\.*([\w.]*)\s+)?import\s+\(?\s*([\w., ]+)`)
	nodeImport   = lazy(`(?:require\(|import\(|from|import)\s*["'](\.\.?/[^"'\n]+)["']`)
)

// interpreterOf returns the program that runs a file, by its first line or else its name.
func interpreterOf(name, text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		for _, word := range strings.Fields(first) {
			if program := interpreters[strings.TrimRight(path.Base(word), "0123456789.")]; program != "" {
				return program
			}
		}
	}
	if program := interpreters[strings.TrimPrefix(strings.ToLower(path.Ext(name)), ".")]; program != "" || !strings.HasPrefix(text, "#!") {
		return program
	}
	return "bash"
}

func (t *tree) isScript(name string) bool {
	is, known := t.scripts[name]
	if !known {
		head, err := t.head(name, 256)
		is = err == nil && interpreterOf(name, string(head)) != ""
		t.scripts[name] = is
	}
	return is
}

// isCompiled reports whether a file is a program of which there is no source to read.
func (t *tree) isCompiled(name string) bool {
	if path.Ext(name) == ".pyc" {
		module, _, _ := strings.Cut(path.Base(name), ".")
		return path.Base(path.Dir(name)) != "__pycache__" || !t.isFile(path.Join(name, "../..", module+".py"))
	}
	head, _ := t.head(name, 4)
	return slices.ContainsFunc([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe", "MZ\x90\x00"}, func(magic string) bool {
		return bytes.Equal(head, []byte(magic))
	})
}

// scriptFile audits a script by itself, and then the scripts that it imports or names.
func (a *auditor) scriptFile(name string) {
	if !a.isScript(name) {
		if a.isCompiled(name) {
			a.find(UnreadableCode, Location{name, 1}, "holds the compiled program "+path.Base(name))
		}
		return
	}
	text, ok := a.load(name)
	if !ok {
		return
	}
	a.list(Scripts, Location{name, 1}, a.show(name))
	program := interpreterOf(name, text)
	imports := a.imports(name, text, program)
	for _, module := range imports {
		a.scriptFile(module)
	}
	s := snippet{Location: Location{name, 1}, text: text, program: program}
	a.survey(s)
	a.namedScripts(name, text)
	for _, module := range imports { // one module may read what another sends
		if more, err := a.read(module); err == nil && len(s.text)+len(more) <= maxProgramBytes {
			s.text += "\n" + more
		}
	}
	if s.text != text {
		a.survey(s)
	}
}

// namedScripts audits the scripts that a text names, however it would have them run.
func (a *auditor) namedScripts(from, text string) {
	for _, word := range slices.Compact(slices.Sorted(slices.Values(scriptName().FindAllString(text, -1)))) {
		// A project's instructions name its sources and tests, which are not the agent's to run.
		isTool := a.item.Kind == Skill || interpreterOf(word, "") == "bash" || !isMarkdown(from) && a.kindOf(from) == ""
		if name, ok := a.locate(from, word); ok && isTool {
			a.scriptFile(name)
		}
	}
}

// imports returns the files of the modules beside a script that it loads.
func (a *auditor) imports(name, text, program string) (files []string) {
	add := func(module string, endings ...string) {
		for _, ending := range endings {
			if file := path.Join(path.Dir(name), module+ending); file != name && !slices.Contains(files, file) && a.isScript(file) {
				files = append(files, file)
			}
		}
	}
	switch program {
	case "python":
		for _, m := range pythonImport().FindAllStringSubmatch(text, -1) {
			for _, module := range append(strings.FieldsFunc(m[2], func(r rune) bool { return r == ',' || r == ' ' }), "") {
				add(strings.ReplaceAll(strings.Trim(m[1]+"."+module, "."), ".", "/"), ".py", "/__init__.py")
			}
		}
	case "node":
		for _, m := range nodeImport().FindAllStringSubmatch(text, -1) {
			add(m[1], "", ".js", ".mjs", ".cjs", ".ts", "/index.js")
		}
	}
	return files
}

// locate returns the file that a path in the file from would mean once that is installed. Where
// that will be is not known, so the path's start may be a variable, or any agent's folder.
func (a *auditor) locate(from, spelled string) (name string, ok bool) {
	if firewallPlace().IsCredential(spelled) { // reading it must stay a read of a credential
		return "", false
	}
	rest, inProject := strings.CutPrefix(spelled, project+"/")
	if after, atHome := cutHome(spelled); a.home != "" && !inProject && (atHome || path.IsAbs(spelled)) {
		if name = spelled; atHome {
			name = path.Join(a.home, after)
		}
		if a.isScript(name) || a.isFile(name) && isMarkdown(name) {
			return name, true
		}
	}
	// A bundled file called curl must not stand in for /usr/bin/curl.
	if strings.HasSuffix(path.Dir(rest), "bin") && path.IsAbs(rest) && path.Ext(rest) == "" {
		return "", false
	}
	for ; rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		if shell.HasHole(rest) || path.IsAbs(rest) {
			continue
		}
		for dir := range parents(from) {
			if name = path.Join(dir, rest); a.isFile(name) {
				return name, true
			}
			if _, isTop := a.given[dir]; isTop || dir == a.home {
				break
			}
		}
	}
	return "", false
}

func cutHome(name string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(name, "~/"); ok {
		return rest, true
	}
	return strings.CutPrefix(name, home+"/")
}

var firewallPlace = sync.OnceValue(func() *effect.Place { return effect.NewPlace(project, home, nil) })

// unreadableFile reports a file that the walk could not follow or open.
func (a *auditor) unreadableFile(name string, err error) {
	link, isLink := errors.AsType[errLink](err)
	switch at := (Location{name, 1}); {
	case isLink && (firewallPlace().IsCredential(link.target) || firewallPlace().IsCredential("~/"+strings.TrimLeft(strings.ReplaceAll(link.target, "../", ""), "/"))):
		a.find(CredentialLink, at, "is a link to "+link.target)
	case isLink && a.kindOf(name) == "" && !isMarkdown(name) && interpreterOf(name, "") == "" && a.show(name) != a.item.Path:
		a.list(Unread, at, a.show(name)+" ("+link.Error()+")")
	default:
		a.fault(name, err)
	}
}
