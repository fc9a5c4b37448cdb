package shell

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Bash expands some text a second time, and then runs what quotes had kept as
// data: subscripts in arithmetic and in variables' names, prompts, and the words
// that compgen is given.

// reexpand follows the substitutions that v spells out.
func (sh *Shell) reexpand(v Value) {
	if !strings.Contains(v.Text, "$(") && !strings.Contains(v.Text, "`") {
		return
	}
	// A here-document is expanded in the same way. The delimiter is longer than any line of v.
	end := strings.Repeat("E", len(v.Text)+1)
	sh.Sub().Run(v.With(": <<"+end+"\n"+v.Text+"\n\n"+end), Value{})
}

// subscripts follows the subscript of each value that has the form NAME[…].
func (sh *Shell) subscripts(values ...Value) {
	for _, v := range values {
		index := subscript(v)
		sh.reexpand(index)
		sh.evaluateNames(index)
	}
}

// subscript returns v from the bracket of NAME[…] on, or nothing.
func subscript(v Value) Value {
	for i := 1; i < len(v.Text); i++ {
		if v.Text[i] == '[' && !endsName(rune(v.Text[i-1])) {
			return v.With(v.Text[i:])
		}
	}
	return Value{}
}

// arithmetic follows the subscripts in the operands of an expression. The
// unquoted substitutions in it are left to the caller.
func (sh *Shell) arithmetic(expression syntax.Node) {
	if expression == nil {
		return
	}
	syntax.Walk(expression, func(n syntax.Node) bool {
		if sh.exhausted {
			return false
		}
		switch n := n.(type) {
		case *syntax.Word:
			if slices.ContainsFunc(n.Parts, isExpansion) {
				return true
			}
			sh.evaluate(sh.text(n))
		case *syntax.ParamExp:
			if n.Param != nil && !n.Length {
				sh.evaluate(sh.allValues(n.Param.Value)...)
			}
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp:
		default:
			return true
		}
		return false
	})
}

func isExpansion(part syntax.WordPart) bool {
	switch p := part.(type) {
	case *syntax.Lit, *syntax.SglQuoted:
		return false
	case *syntax.DblQuoted:
		return slices.ContainsFunc(p.Parts, isExpansion)
	}
	return true
}

// arithmeticIn calls arithmetic on those of n's own parts that are arithmetic.
func (sh *Shell) arithmeticIn(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.ArithmExp:
		sh.arithmetic(n.X)
	case *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		sh.arithmetic(n)
	case *syntax.ParamExp:
		if sh.arithmetic(n.Index); n.Slice != nil {
			sh.arithmetic(n.Slice.Offset)
			sh.arithmetic(n.Slice.Length)
		}
	case *syntax.UnaryTest:
		if n.Op == syntax.TsVarSet {
			sh.arithmetic(n.X)
		}
	case *syntax.BinaryTest:
		if slices.Contains([]syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}, n.Op) {
			sh.arithmetic(n)
		}
	}
}

// evaluate follows values that are taken for arithmetic.
func (sh *Shell) evaluate(values ...Value) {
	for _, v := range values {
		sh.reexpand(subscript(v))
	}
	sh.evaluateNames(values...)
}

// evaluateNames follows the variables that arithmetic names. Their values are in
// turn taken for arithmetic, and may name others.
func (sh *Shell) evaluateNames(pending ...Value) {
	seen := map[string]bool{}
	for ; len(pending) > 0 && sh.Spend(len(pending[0].Text)+64); pending = pending[1:] {
		for name := range strings.FieldsFuncSeq(pending[0].Text, endsName) {
			if seen[name] || !syntax.ValidName(name) || !sh.Spend(64) {
				continue
			}
			seen[name] = true
			for _, v := range sh.allValues(name) {
				sh.reexpand(subscript(v))
				pending = append(pending, v)
			}
		}
	}
}

func endsName(r rune) bool {
	return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// followCodeIn follows the code that a variable such as PROMPT_COMMAND makes this shell, or a later one, run.
func (sh *Shell) followCodeIn(name string, value Value) {
	if sh.integers[name] {
		sh.evaluate(value)
	}
	switch name {
	case "PS0", "PS1", "PS2", "PS4":
		sh.reexpand(value)
	case "PROMPT_COMMAND":
		sh.Sub().Run(value, Value{})
	case "PAGER", "MANPAGER", "LESSOPEN", "LESSCLOSE", "EDITOR", "VISUAL", "BROWSER":
		if strings.Contains(value.Text, " ") && value.Known() { // more than a program's name
			sh.Sub().RunFragment(strings.TrimLeft(value.Text, "|-"))
		}
	}
}

// flagValue returns the argument that follows a flag, or nothing.
func flagValue(flag string, args []Value) Value {
	for i, arg := range args {
		if arg.Text == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return Value{}
}
