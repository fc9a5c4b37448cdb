package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (sh *Shell) stmts(list []*syntax.Stmt, stdin Value) Value {
	outputs := make([]Value, len(list))
	for i, s := range list {
		outputs[i] = sh.stmt(s, stdin)
	}
	return Join(outputs, "")
}

// branch follows statements that may or may not run.
func (sh *Shell) branch(list []*syntax.Stmt, stdin Value) Value {
	sh.branches++
	sh.conditions++
	defer func() { sh.branches-- }()
	return sh.stmts(list, stdin)
}

// AfterFailure reports whether the current command runs only if an earlier one failed, as after ||.
func (sh *Shell) AfterFailure() bool { return sh.failures > 0 }

func (sh *Shell) stmt(s *syntax.Stmt, stdin Value) Value {
	if sh.fallbacks[s] {
		sh.failures++
		defer func() { sh.failures-- }()
	}
	if s.Background {
		sh.forks++
		defer func() { sh.forks-- }()
	}
	return sh.Nested(func() Value {
		var outputs []Value
		sh.choice.Each(func() {
			outputs = append(outputs, sh.redirected(s, stdin))
		})
		out := Join(slices.CompactFunc(outputs, func(a, b Value) bool { return a.Text == b.Text && b.Empty() }), "")
		sh.Spend(len(out.Text))
		return out
	})
}

func (sh *Shell) command(cmd syntax.Command, stdin Value) Value {
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return sh.call(c, stdin)
	case *syntax.BinaryCmd:
		return sh.chain(c, stdin)
	case *syntax.Block:
		return sh.stmts(c.Stmts, stdin)
	case *syntax.Subshell:
		return sh.Sub().stmts(c.Stmts, stdin)
	case *syntax.IfClause:
		var outputs []Value
		for ; c != nil; c = c.Else {
			outputs = append(outputs, sh.branch(slices.Concat(c.Cond, c.Then), stdin))
		}
		return Join(outputs, "")
	case *syntax.WhileClause:
		return sh.branch(slices.Concat(c.Cond, c.Do), stdin)
	case *syntax.ForClause:
		return sh.loop(c, stdin)
	case *syntax.CaseClause:
		sh.substitutions(c.Word)
		var outputs []Value
		for _, item := range c.Items {
			sh.words(item.Patterns)
			outputs = append(outputs, sh.branch(item.Stmts, stdin))
		}
		return Join(outputs, "")
	case *syntax.FuncDecl:
		sh.define(c)
	case *syntax.DeclClause:
		return sh.declare(c)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return sh.stmt(c.Stmt, stdin)
		}
	case *syntax.CoprocClause:
		sh.Sub().stmt(c.Stmt, stdin)
	default: // tests and arithmetic
		sh.substitutions(c)
	}
	return Value{}
}

// chain follows a pipeline or an and-or list. The parser nests these to the
// left, one level for each operator, so they are flattened first.
func (sh *Shell) chain(c *syntax.BinaryCmd, stdin Value) Value {
	isPipe := func(c *syntax.BinaryCmd) bool { return c.Op == syntax.Pipe || c.Op == syntax.PipeAll }
	list := []*syntax.Stmt{c.Y}
	for {
		if c.Op == syntax.OrStmt {
			sh.fallbacks[c.Y] = true
		}
		left, ok := c.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(left) != isPipe(c) || len(c.X.Redirs) > 0 {
			break
		}
		c, list = left, append(list, left.Y)
	}
	list = append(list, c.X)
	slices.Reverse(list)
	if !isPipe(c) {
		return Join([]Value{sh.stmt(list[0], stdin), sh.branch(list[1:], stdin)}, "")
	}
	sh.forks++
	for _, stage := range list {
		stdin = sh.Sub().stmt(stage, stdin)
	}
	sh.forks--
	return stdin
}

func (sh *Shell) loop(c *syntax.ForClause, stdin Value) Value {
	iter, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		sh.substitutions(c.Loop)
		return sh.branch(c.Do, stdin)
	}
	items := sh.words(iter.Items)
	if !iter.InPos.IsValid() {
		items = sh.elements("@")
	}
	if len(items) == 0 {
		items = []Value{sh.Hole(iter.Name.Value, Taint{})}
	}
	outputs := make([]Value, len(items))
	for i, item := range items {
		sh.followCodeIn(iter.Name.Value, item)
		sh.Set(iter.Name.Value, item)
		outputs[i] = sh.branch(c.Do, stdin)
	}
	return Join(outputs, "")
}

func (sh *Shell) declare(c *syntax.DeclClause) Value {
	var printed []Value
	sets, refers, integer := false, false, false
	for _, a := range c.Args {
		if integer && a.Name != nil {
			sh.integers[a.Name.Value] = true
		}
		switch {
		case !a.Naked:
			sets = true
			if sh.assignment(a, sh); refers && a.Name != nil {
				sh.makeReference(a.Name.Value)
			}
		case a.Name != nil:
			printed = append(printed, Literal(a.Name.Value))
		case a.Value != nil:
			for _, word := range sh.words([]*syntax.Word{a.Value}) {
				refers = refers || word.Text == "-n" && c.Variant.Value != "export"
				if strings.HasPrefix(word.Text, "-") {
					integer = integer || strings.Contains(word.Text, "i")
				} else if name, _, _ := strings.Cut(word.Text, "="); integer {
					sh.integers[name] = true
				}
				sh.subscripts(word)
				sets = sh.SetFromWord(word) || sets || !word.Known()
			}
		}
	}
	if sets || len(printed) > 0 && c.Variant.Value != "declare" && c.Variant.Value != "typeset" {
		return Value{}
	}
	return sh.sys.Exec(sh, append([]Value{Literal("printenv")}, printed...), Value{})
}

// assignment evaluates a in sh and sets the variable in target.
func (sh *Shell) assignment(a *syntax.Assign, target *Shell) {
	if a.Name == nil {
		return
	}
	if a.Index != nil {
		sh.arithmetic(a.Index)
		sh.substitutions(a.Index)
	}
	var values variable
	sh.choice.Each(func() {
		var elements []Value
		if a.Array != nil {
			for _, e := range a.Array.Elems {
				if e.Index != nil {
					sh.arithmetic(e.Index)
					sh.substitutions(e.Index)
				}
				if e.Value != nil {
					elements = append(elements, sh.words([]*syntax.Word{e.Value})...)
				}
			}
		} else {
			elements = []Value{sh.text(a.Value)}
		}
		if old := sh.variable(a.Name.Value); old != nil && (a.Append || a.Index != nil) {
			elements = slices.Concat(sh.elements(a.Name.Value), elements)
			if a.Array == nil && a.Index == nil {
				elements = []Value{Join(elements, "")}
			}
		}
		values = append(values, elements)
		for _, v := range elements {
			sh.followCodeIn(a.Name.Value, v)
		}
	})
	target.assign(a.Name.Value, values)
}

// substitutions follows the commands inside a node whose own value is not needed.
func (sh *Shell) substitutions(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.CmdSubst:
			sh.Sub().stmts(n.Stmts, Value{})
		case *syntax.ProcSubst:
			sh.Sub().stmts(n.Stmts, Value{})
		case *syntax.ExtGlob:
			sh.reexpand(sh.literal(n.Pattern.Value))
		default:
			sh.arithmeticIn(n)
			return true
		}
		return false
	})
}
