package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bash expands some text a second time, and then runs what quotes had kept as
// data: subscripts in arithmetic and in variables' names, prompts, and the words
// that compgen is given.

// expandAgain follows the substitutions that v spells out.
func (sh *Shell) expandAgain(v Value) {
	if !strings.Contains(v.Text, "$(") && !strings.Contains(v.Text, "`") {
		return
	}
	// A here-document is expanded in the same way. No line of v is as long as its end.
	end := strings.Repeat("E", len(v.Text)+1)
	sh.Sub().Run(v.With(": <<"+end+"\n"+v.Text+"\n\n"+end), Value{})
}

// subscripts follows the substitutions in each value that has the form NAME[…].
func (sh *Shell) subscripts(values ...Value) {
	for _, v := range values {
		if i := strings.IndexByte(v.Text, '['); i > 0 && syntax.ValidName("_"+v.Text[i-1:i]) {
			sh.expandAgain(v.With(v.Text[i:]))
		}
	}
}

// arithmetic follows the subscripts in the operands of an expression. The
// substitutions that stand in it openly are left to the caller.
func (sh *Shell) arithmetic(expression syntax.Node) {
	if expression == nil {
		return
	}
	syntax.Walk(expression, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Word:
			if slices.ContainsFunc(n.Parts, isExpansion) {
				return true
			}
			text := sh.text(n)
			sh.subscripts(text)
			sh.evaluated(text.Text)
		case *syntax.ParamExp:
			if n.Param != nil && !n.Length {
				sh.evaluated(n.Param.Value)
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

// evaluated follows a variable that arithmetic reads, whose value is in turn
// taken for arithmetic.
func (sh *Shell) evaluated(name string) {
	for _, elements := range sh.variable(name) {
		for _, v := range elements {
			if sh.Spend(len(v.Text)) {
				sh.subscripts(v)
			}
		}
	}
}

// hooks follows what a variable will have this shell, or a later one, run.
func (sh *Shell) hooks(name string, value Value) {
	switch name {
	case "PS0", "PS1", "PS2", "PS4":
		sh.expandAgain(value)
	case "PROMPT_COMMAND":
		sh.Sub().Run(value, Value{})
	case "PAGER", "MANPAGER", "LESSOPEN", "LESSCLOSE", "EDITOR", "VISUAL", "BROWSER":
		if strings.Contains(value.Text, " ") && value.Known() { // more than a program's name
			sh.Sub().RunFragment(strings.TrimLeft(value.Text, "|-"))
		}
	}
}

// after returns the argument that follows a flag, or nothing.
func after(flag string, args []Value) Value {
	for i, arg := range args {
		if arg.Text == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return Value{}
}
