package batch

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// simple follows one command, whose variables and redirects have been dealt with.
func (p *process) simple(text string, stdin shell.Value) shell.Value {
	first, rest := cutWord(strings.TrimLeft(text, lead))
	// A builtin's name ends at more than a space, as in rd/s/q, cd.. and echo.
	name := strings.ToLower(unquote(first))
	if i := strings.IndexAny(name, `/\.,;=(:`); i > 0 && isBuiltin(name[:i]) && (name[i] != '.' || name[:i] == "cd" || name[:i] == "echo") {
		name, rest = name[:i], " "+name[i:]+rest
	}
	args := p.arguments(rest, name)
	switch name {
	case "", "cls", "title", "color", "pause", "exit", "goto", "shift", "setlocal", "endlocal", "chcp", "ver", "vol", "prompt":
	case "echo":
		return p.sh.Source(strings.TrimSpace(unescape(rest)) + "\n")
	case "set":
		return p.setCommand(strings.TrimSpace(rest), stdin)
	case "cd", "chdir", "pushd", "popd":
		return p.changeDir(name, slices.DeleteFunc(args, func(v shell.Value) bool { return strings.EqualFold(v.Text, "/d") }))
	case "call":
		return p.list(rest, stdin)
	case "start":
		return p.start(rest, stdin)
	default:
		if len(name) == 2 && name[1] == ':' {
			return p.changeDir("cd", []shell.Value{shell.Literal(name + "/")})
		}
		program := p.path(unquote(first))
		if isBuiltin(name) {
			program = shell.Literal(programOf(name))
		}
		return p.sys.Exec(p.sh.Sub(), append([]shell.Value{program}, args...), stdin)
	}
	return shell.Value{}
}

func isBuiltin(name string) bool {
	return slices.Contains([]string{"rd", "rmdir", "del", "erase", "copy", "move", "ren", "rename", "md", "mkdir", "dir", "type", "mklink", "find", "cd", "chdir", "echo"}, name)
}

// programOf returns the name that a builtin has among programs, where its own means something else.
func programOf(builtin string) string {
	switch builtin {
	case "rmdir":
		return "rd"
	case "rename":
		return "ren"
	case "md":
		return "mkdir"
	case "type":
		return "cat"
	case "find":
		return "findstr"
	}
	return builtin
}

func (p *process) arguments(text, name string) (args []shell.Value) {
	if isBuiltin(name) {
		for _, word := range words(text, " \t,;=") {
			args = append(args, p.path(word))
		}
		return args
	}
	for _, word := range Split(shell.Literal(unescape(text))) {
		args = append(args, p.sh.Source(word.Text))
	}
	return args
}

// Split returns the arguments that a program finds in its command line.
func Split(line shell.Value) (args []shell.Value) {
	var word []byte
	quoted, started := false, false
	for text, i := line.Text+" ", 0; i < len(text); i++ {
		switch c := text[i]; {
		case c <= ' ' && (!quoted || i == len(text)-1):
			if started {
				args = append(args, line.With(string(word)))
			}
			word, started = nil, false
			continue
		case strings.HasPrefix(text[i:], `\"`), quoted && strings.HasPrefix(text[i:], `""`):
			word = append(word, '"')
			i++
		case strings.HasPrefix(text[i:], `\\"`):
			word = append(word, '\\')
			i++
		case c == '"':
			quoted = !quoted
		default:
			word = append(word, c)
		}
		started = true
	}
	return args
}

func (p *process) setCommand(text string, stdin shell.Value) shell.Value {
	flag, rest := cutWord(text)
	if strings.HasPrefix(flag, "/") {
		text = strings.TrimSpace(rest)
	}
	if end := strings.LastIndexByte(text, '"'); strings.HasPrefix(text, `"`) && end > 0 {
		text = text[1:end]
	}
	name, value, assigns := strings.Cut(unescape(text), "=")
	switch {
	case !assigns && name == "":
		return p.sys.Exec(p.sh, []shell.Value{shell.Literal("printenv")}, stdin)
	case !assigns:
		return p.variable(strings.ToUpper(name))
	case strings.EqualFold(flag, "/p"):
		p.set(name, p.sh.Hole(name, shell.Absorb(stdin)))
	default:
		p.set(name, p.sh.Source(value))
	}
	return shell.Value{}
}

func (p *process) changeDir(builtin string, args []shell.Value) shell.Value {
	if last := len(p.dirs) - 1; builtin == "popd" && last >= 0 {
		p.sh.Dir, p.dirs = p.dirs[last], p.dirs[:last]
	} else if builtin == "pushd" {
		p.dirs = append(p.dirs, p.sh.Dir)
	}
	if len(args) == 0 {
		return shell.Literal(p.sh.Dir + "\n")
	}
	p.sh.Dir = p.sys.Resolve(p.sh.Dir, p.path(shell.Join(args, " ").Text).Text)
	p.sh.Spend(len(p.sh.Dir))
	return shell.Value{}
}

// start skips the options, and the window's title, which is the first word if that is quoted.
func (p *process) start(text string, stdin shell.Value) shell.Value {
	dir, titled := p.sh.Dir, false
	defer func() { p.sh.Dir = dir }()
	for {
		word, rest := cutWord(text)
		switch {
		case strings.EqualFold(word, "/d"):
			word, rest = cutWord(rest)
			p.changeDir("cd", []shell.Value{p.path(unquote(word))})
		case strings.HasPrefix(word, "/"):
		case strings.HasPrefix(word, `"`) && !titled:
			titled = true
		case strings.Contains(word, "://"):
			return p.list("explorer "+text, stdin)
		default:
			return p.list(text, stdin)
		}
		text = rest
	}
}
