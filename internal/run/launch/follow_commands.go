package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// shell follows each command of a command line that starts in the folder base.
func (f *follower) shell(line string, base name, depth int) {
	const maxLength, maxDepth = 8 << 10, 3 // the parser has no limit of its own
	if len(line) > maxLength || depth > maxDepth {
		return
	}
	if isFile(line) { // a server's command is one word, whatever it holds
		f.bring(f.locate(line, base))
		return
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			return true
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, f.spell(word.Parts))
		}
		if words[0] == "cd" {
			base = f.locate(words[len(words)-1], base)
		} else {
			f.command(words, base, depth)
		}
		return true
	})
}

// unknown stands for a part of a word that only running it would tell. No path holds it.
const unknown = "\x00"

func (f *follower) spell(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word += strings.ReplaceAll(part.Value, `\ `, " ")
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += f.spell(part.Parts)
		case *syntax.ParamExp:
			var value string
			if part.Param != nil {
				value = f.variable(part.Param.Value)
			}
			if e := part.Exp; value == "" && e != nil && e.Word != nil && (e.Op == syntax.DefaultUnset || e.Op == syntax.DefaultUnsetOrNull) {
				value = f.spell(e.Word.Parts)
			}
			word += cmp.Or(value, unknown)
		default:
			word += unknown
		}
	}
	return word
}

// expand fills in the variables of a setting that no shell reads.
func (f *follower) expand(text string) string {
	return os.Expand(text, func(variable string) string { return cmp.Or(f.variable(variable), unknown) })
}

// variable returns a value as it is inside.
func (f *follower) variable(name string) string {
	switch {
	case name == "HOME":
		return "~"
	case name == "PWD", strings.HasPrefix(name, "XDG_"):
		return ""
	}
	return f.getenv(name)
}

// Runners start a package from its folder, which is their first operand or follows one of packageFlags.
var (
	runners      = []string{"node", "npm", "npx", "pnpm", "yarn", "bun", "bunx", "deno", "uv", "uvx", "poetry", "pipx", "python", "python3"}
	packageFlags = []string{"--directory", "--project", "--prefix", "--from", "--cwd", "--dir", "-C"}
)

// command follows a program and its arguments.
func (f *follower) command(words []string, base name, depth int) {
	isRunner := slices.Contains(runners, filepath.Base(words[0]))
	if isRunner && isPackage(base.path) {
		f.bringFolder(base)
	}
	if strings.Contains(words[0], "/") {
		f.bring(f.locate(words[0], base))
	} else if !base.foreign {
		f.bring(name{path: f.lookPath(words[0])})
	}
	operands := 0
	for i, word := range words[1:] {
		flag := words[i]
		if before, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
			flag, word = before, value
		} else if strings.HasPrefix(word, "-") {
			continue
		} else {
			operands++
		}
		switch n := f.locate(word, base); {
		case strings.HasSuffix(words[0], "sh") && strings.HasPrefix(flag, "-") && strings.HasSuffix(flag, "c"):
			f.shell(word, base, depth+1)
		case isRunner && (operands == 1 && !strings.HasPrefix(flag, "--") || slices.Contains(packageFlags, flag)) && isPackage(n.path):
			f.bringFolder(n)
		default:
			f.bring(n)
		}
	}
}

// lookPath finds a program that the toolchains may have left out as another project's.
func (f *follower) lookPath(program string) string {
	for _, dir := range filepath.SplitList(f.getenv("PATH")) {
		if path := filepath.Join(dir, program); filepath.IsAbs(dir) && isFile(path) {
			return path
		}
	}
	return ""
}

var (
	pathInScript = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(~|\$HOME"?|\$\{HOME\}"?)?[\w.@+-]*[./][\w./@+-]+`)
	})
	pythonImport = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:from|import) +([\w.]+)`) })
)

// helpers follows the programs that a script mentions. It leaves data alone, and
// says nothing of it: a hook that guards files mentions those too.
func (f *follower) helpers(script string, folders ...name) {
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "//") || strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "#!") {
			continue
		}
		var spellings []string
		for _, match := range pathInScript().FindAllStringSubmatch(line, -1) {
			switch word := strings.TrimPrefix(match[0], match[1]); {
			case match[1] != "":
				spellings = append(spellings, "~"+word)
			case word[0] == '.': // JavaScript may leave the ending out
				spellings = append(spellings, word, word+".js", word+".ts")
			default: // it may come after a variable that holds the script's folder
				_, rest, _ := strings.Cut(word, "/")
				spellings = append(spellings, word, rest)
			}
		}
		if match := pythonImport().FindStringSubmatch(line); match != nil {
			module := strings.ReplaceAll(strings.TrimLeft(match[1], "."), ".", "/")
			spellings = append(spellings, module+".py", module+"/__init__.py", filepath.Dir(module)+"/__init__.py")
		}
		for _, spelling := range spellings {
			for _, folder := range folders {
				if n := f.locate(spelling, folder); isProgram(n.path) {
					f.bring(n)
				}
			}
		}
	}
}
