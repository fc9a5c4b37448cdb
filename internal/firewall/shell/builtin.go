package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (sh *Shell) call(c *syntax.CallExpr, stdin Value) Value {
	args := sh.words(c.Args)
	scope := sh
	// Assignments before a program are its alone. The builtins that take them
	// must still change this shell.
	if len(args) > 0 && len(c.Assigns) > 0 && !slices.Contains([]string{"read", "cd", "eval"}, args[0].Text) {
		scope = sh.Sub()
	}
	for _, a := range c.Assigns {
		if len(args) == 0 || a.Name == nil || a.Name.Value != "IFS" {
			sh.assignment(a, scope)
		} else {
			sh.substitutions(a)
		}
	}
	if len(args) > 0 {
		if f := sh.function(args[0].Text); f != nil {
			return scope.callFunction(f, args, stdin)
		}
	}
	return scope.Exec(args, stdin)
}

// Exec follows a builtin or a program whose arguments are already expanded.
func (sh *Shell) Exec(args []Value, stdin Value) Value {
	if len(args) == 0 {
		return Value{}
	}
	return sh.Nested(func() Value {
		if out, ok := sh.builtin(args[0].Text, args[1:], stdin); ok {
			return out
		}
		return sh.sys.Exec(sh, args, stdin)
	})
}

func (sh *Shell) builtin(name string, args []Value, stdin Value) (out Value, ok bool) {
	switch name {
	case ":", "true", "false", "exit", "return", "break", "continue", "wait", "shopt", "umask", "ulimit":
	case "test", "[":
		sh.subscripts(flagValue("-v", args))
	case "compgen":
		sh.reexpand(flagValue("-W", args))
		sh.Sub().Run(flagValue("-C", args), Value{})
		return Value{}, false
	case "hash":
		if flagValue("-p", args).Text != "" {
			sh.sys.Unreadable("a program that is given another's name")
		}
		return Value{}, false
	case "jobs":
		if len(args) == 0 || args[0].Text != "-x" {
			return Value{}, false
		}
		out = sh.Exec(args[1:], stdin)
	case "unset":
		sh.subscripts(args...)
		for _, name := range operands(args) {
			if f := sh.function(name.Text); f != nil {
				f.certain = false
			}
			sh.assign(name.Text, variable{{}})
		}
	case "cd", "pushd", "popd":
		sh.changeDir(name, operands(args))
	case "pwd":
		out = Literal(sh.Dir + "\n")
	case "echo":
		out = Echo(args)
	case "printf":
		out = sh.Printf(args)
	case "read":
		sh.subscripts(args...)
		sh.readInto(operands(args), stdin)
	case "mapfile", "readarray":
		sh.Sub().Run(flagValue("-C", args), Value{})
		sh.readInto(operands(args), stdin)
	case "eval":
		out = sh.Run(Join(args, " "), stdin)
	case "source", ".":
		if len(args) > 0 {
			out = sh.Run(sh.Read(args[0], stdin), stdin)
		}
	case "trap":
		if code := operands(args); len(code) > 1 {
			sh.Sub().Run(code[0], Value{})
		}
	case "alias":
		for _, arg := range args {
			if _, code, found := strings.Cut(arg.Text, "="); found {
				sh.Sub().Run(arg.With(code), Value{})
			}
		}
	case "shift":
		if sh.variable("@") != nil {
			all := sh.elements("@")
			sh.assign("@", variable{all[min(1, len(all)):]})
		}
	case "set":
		if i := slices.IndexFunc(args, func(v Value) bool { return v.Text == "--" }); i >= 0 {
			sh.assign("@", variable{args[i+1:]})
		}
		return Value{}, len(args) > 0
	default:
		return Value{}, false
	}
	return out, true
}

func operands(args []Value) []Value {
	return slices.DeleteFunc(slices.Clone(args), func(v Value) bool { return len(v.Text) > 1 && v.Text[0] == '-' })
}

// SetFromWord sets a variable from NAME=VALUE, and reports whether word was that.
func (sh *Shell) SetFromWord(word Value) bool {
	name, value, found := strings.Cut(word.Text, "=")
	if !found || !syntax.ValidName(name) {
		return false
	}
	sh.followCodeIn(name, word.With(value))
	sh.assign(name, variable{{word.With(value)}})
	return true
}

func (sh *Shell) changeDir(builtin string, args []Value) {
	from := sh.Dir
	switch {
	case builtin == "popd":
		if last := len(sh.dirs) - 1; last >= 0 {
			sh.Dir, sh.dirs = sh.dirs[last], sh.dirs[:last]
		}
	case len(args) == 0:
		sh.Dir = sh.sys.Resolve(from, sh.Getenv("HOME").Text)
	case args[0].Text == "-":
		sh.Dir = sh.Getenv("OLDPWD").Text
	default:
		sh.Dir = sh.sys.Resolve(from, args[0].Text)
	}
	if builtin == "pushd" {
		sh.dirs = append(sh.dirs, from)
	}
	sh.Spend(len(sh.Dir))
	sh.Set("OLDPWD", Literal(from))
}

func (sh *Shell) readInto(names []Value, stdin Value) {
	if len(names) == 0 {
		names = []Value{Literal("REPLY")}
	}
	line := strings.TrimSuffix(stdin.Text, "\n")
	for _, name := range names {
		value := stdin.With(line)
		if len(names) > 1 || line == "" || strings.Contains(line, "\n") {
			taint := Absorb(stdin)
			if stdin.Known() && line != "" || taint.Picked && len(names) > 1 {
				taint = taint.Plus(Taint{Veil: Computed})
			}
			value = sh.Hole(name.Text, taint)
		}
		sh.followCodeIn(name.Text, value)
		sh.Set(name.Text, value)
	}
}

// Echo returns what echo prints.
func Echo(args []Value) Value {
	escapes, end := false, "\n"
	for len(args) > 0 && len(args[0].Text) > 1 && args[0].Text[0] == '-' && strings.Trim(args[0].Text[1:], "neE") == "" {
		escapes = escapes || strings.Contains(args[0].Text, "e")
		if strings.Contains(args[0].Text, "n") {
			end = ""
		}
		args = args[1:]
	}
	out := Join(args, " ")
	if escapes {
		out.Text = decodeEscapes(out.Text)
	}
	return out.With(out.Text + end)
}

// Printf returns what printf prints, leaving out padding.
func (sh *Shell) Printf(args []Value) Value {
	if len(args) > 2 && args[0].Text == "-v" {
		sh.subscripts(args[1])
		value := sh.Nested(func() Value { return sh.Printf(args[2:]) })
		sh.followCodeIn(args[1].Text, value)
		sh.assign(args[1].Text, variable{{value}})
		return Value{}
	}
	if len(args) > 0 && args[0].Text == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return Value{}
	}
	var out []Value
	for rest := args[1:]; sh.Spend(len(args[0].Text)); {
		before := len(rest)
		if out, rest = appendFormatted(out, args[0], rest); len(rest) == 0 || len(rest) == before {
			break
		}
	}
	return Join(out, "")
}

// appendFormatted goes through the format once, and returns the arguments left.
func appendFormatted(out []Value, format Value, args []Value) (_, rest []Value) {
	for text := format.Text; ; {
		plain, directive, found := strings.Cut(text, "%")
		out = append(out, format.With(decodeEscapes(plain)))
		if directive = strings.TrimLeft(directive, "-+ #0123456789."); !found || directive == "" {
			return out, args
		}
		switch text = directive[1:]; {
		case directive[0] == '%':
			out = append(out, Literal("%"))
		case len(args) == 0:
		case directive[0] == 'b':
			out, args = append(out, args[0].With(decodeEscapes(args[0].Text))), args[1:]
		default:
			out, args = append(out, args[0]), args[1:]
		}
	}
}
