package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// words expands words into a command's arguments. Globs stay as they are.
func (sh *Shell) words(words []*syntax.Word) []Value {
	args := make([]Value, 0, len(words))
	for _, w := range words {
		braced := *w // SplitBraces changes its argument, and a loop comes by again
		if cost := braceCost(w); cost == 0 || !sh.Spend(cost) || !syntax.SplitBraces(&braced) {
			args = append(args, sh.fields(w.Parts, true)...)
			continue
		}
		for _, parts := range sh.braces(braced.Parts, 0) {
			args = append(args, sh.fields(parts, true)...)
		}
	}
	return args
}

// braceCost bounds the bytes that SplitBraces allocates. It copies what a pair of
// braces holds once for each pair around it.
func braceCost(w *syntax.Word) int {
	opened, pieces := 0, len(w.Parts)
	for _, part := range w.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
			pieces += strings.Count(lit.Value, ",") + strings.Count(lit.Value, "..")
		}
	}
	return int(min(16*int64(opened)*int64(opened+pieces), maxBytes+1))
}

// text expands a word that is not split, such as an assignment's value.
func (sh *Shell) text(w *syntax.Word) Value {
	if w == nil {
		return Value{}
	}
	return Join(sh.fields(w.Parts, false), " ")
}

// braces expands {a,b}. Of a sequence it keeps the two ends, since those
// between differ in nothing that matters here.
func (sh *Shell) braces(parts []syntax.WordPart, depth int) [][]syntax.WordPart {
	if depth > maxNesting {
		sh.giveUp(errTooDeep)
	}
	if sh.steps++; !sh.Spend(len(parts) * 16) {
		return nil
	}
	for i, part := range parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok {
			continue
		}
		elements := brace.Elems
		if brace.Sequence {
			elements = elements[:2]
		}
		var words [][]syntax.WordPart
		for _, e := range elements {
			words = append(words, sh.braces(slices.Concat(parts[:i], e.Parts, parts[i+1:]), depth+1)...)
		}
		return words
	}
	return [][]syntax.WordPart{parts}
}

// fieldList gathers the fields that a word expands to.
type fieldList struct {
	done, open []Value
}

func (f *fieldList) add(v Value) { f.open = append(f.open, v) }

func (f *fieldList) end() {
	if len(f.open) > 0 {
		f.done, f.open = append(f.done, Join(f.open, "")), nil
	}
}

// addEach adds the elements of an expansion, of which only the first and the
// last join their neighbours.
func (f *fieldList) addEach(elements []Value, add func(Value)) {
	for i, v := range elements {
		if i > 0 {
			f.end()
		}
		add(v)
	}
}

func (f *fieldList) addSplit(v Value, separators string) {
	for text := v.Text; text != ""; {
		i := strings.IndexAny(text, separators)
		if i < 0 {
			f.add(v.With(text))
			return
		}
		if i > 0 {
			f.add(v.With(text[:i]))
		}
		f.end()
		text = text[i+1:]
	}
}

func (sh *Shell) fields(parts []syntax.WordPart, split bool) []Value {
	var f fieldList
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text := p.Value
			if i == 0 && (text == "~" || strings.HasPrefix(text, "~/")) {
				f.add(sh.Getenv("HOME"))
				text = text[1:]
			}
			f.add(sh.literal(unescape(text, "")))
		case *syntax.SglQuoted:
			if p.Dollar {
				f.add(sh.literal(decodeEscapes(p.Value)))
			} else {
				f.add(sh.literal(p.Value))
			}
		case *syntax.DblQuoted:
			if len(p.Parts) == 0 {
				f.add(Value{})
			}
			for _, inner := range p.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					f.add(sh.literal(unescape(lit.Value, "$`\"\\")))
				} else {
					f.addEach(sh.expansion(inner), f.add)
				}
			}
		default:
			add := f.add
			if split {
				add = func(v Value) { f.addSplit(v, sh.Getenv("IFS").Text) }
			}
			f.addEach(sh.expansion(part), add)
		}
	}
	f.end()
	if !sh.Spend(len(f.done) * 64) {
		return nil
	}
	return f.done
}

func (sh *Shell) expansion(part syntax.WordPart) []Value {
	var elements []Value
	switch p := part.(type) {
	case *syntax.ParamExp:
		sh.Nested(func() Value { elements = sh.parameter(p); return Value{} })
	case *syntax.CmdSubst:
		out := sh.Sub().stmts(p.Stmts, Value{})
		elements = []Value{out.With(strings.TrimRight(out.Text, "\n"))}
	case *syntax.ProcSubst:
		opened := pipe{content: sh.Sub().stmts(p.Stmts, Value{})}
		if p.Op == syntax.CmdOut {
			opened = pipe{reader: p.Stmts}
		}
		elements = []Value{sh.newPipe(opened)}
	case *syntax.ExtGlob:
		sh.substitutions(p)
		elements = []Value{Literal("*")}
	default:
		sh.substitutions(part)
		elements = []Value{sh.Hole("number", Taint{})}
	}
	for _, e := range elements {
		if !sh.Spend(len(e.Text) + 64) {
			return nil
		}
	}
	return elements
}

func (sh *Shell) parameter(p *syntax.ParamExp) []Value {
	if p.Param == nil || p.Length || p.Names != 0 {
		sh.substitutions(p)
		return []Value{sh.Hole("parameter", Taint{})}
	}
	name := p.Param.Value
	if p.Excl {
		if !wholeArray(p) { // which lists the keys instead
			sh.evaluate(sh.allValues(name)...)
		}
		if name = sh.Getenv(name).Text; HasHole(name) {
			return []Value{sh.sys.Exec(sh, []Value{Literal("printenv")}, Value{})}
		}
	}
	elements := sh.indexed(sh.elements(name), p, name)
	value := Join(elements, " ")
	if p.Exp == nil && p.Slice == nil && p.Repl == nil {
		return elements
	}
	if p.Exp != nil {
		switch p.Exp.Op {
		case syntax.AlternateUnset, syntax.AlternateUnsetOrNull:
			return []Value{sh.text(p.Exp.Word)}
		case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
			sh.text(p.Exp.Word)
			return elements
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
			return sh.withDefault(name, elements, p.Exp)
		case syntax.OtherParamOps:
			if p.Exp.Word.Lit() == "P" {
				sh.reexpand(value)
			}
		}
	}
	sh.substitutions(p)
	if text, ok := rewrite(p, value); ok {
		return []Value{value.With(text)}
	}
	return []Value{sh.Hole(name, Absorb(value).Plus(Taint{Veil: Computed}))}
}

func (sh *Shell) indexed(elements []Value, p *syntax.ParamExp, name string) []Value {
	if p.Index == nil || len(elements) == 0 {
		return elements
	}
	sh.arithmetic(p.Index)
	sh.substitutions(p.Index)
	if i, err := strconv.Atoi(literalIndex(p)); err == nil && i >= 0 && i < len(elements) {
		return elements[i : i+1]
	}
	if wholeArray(p) {
		return elements
	}
	return []Value{sh.Hole(name, Absorb(elements...).Plus(Taint{Veil: Computed}))}
}

func literalIndex(p *syntax.ParamExp) string {
	if w, ok := p.Index.(*syntax.Word); ok {
		return w.Lit()
	}
	return ""
}

func wholeArray(p *syntax.ParamExp) bool { return literalIndex(p) == "@" || literalIndex(p) == "*" }

// withDefault expands ${name:-word}. Where the variable comes from outside, the
// default is the one value that the script itself shows.
func (sh *Shell) withDefault(name string, elements []Value, exp *syntax.Expansion) []Value {
	value, fallback := Join(elements, " "), sh.text(exp.Word)
	if value.Text != "" && (value.Known() || sh.variable(name) != nil || fallback.Text == "") {
		return elements
	}
	fallback.Taint = fallback.Plus(value.Taint)
	if exp.Op == syntax.AssignUnset || exp.Op == syntax.AssignUnsetOrNull {
		sh.assign(name, variable{{fallback}})
	}
	return []Value{fallback}
}

// rewrite works out a slice, trim or replacement of a short, known value.
func rewrite(p *syntax.ParamExp, value Value) (string, bool) {
	simple := value.Known() && len(value.Text) <= 1024 && p.End().Offset()-p.Pos().Offset() <= 256
	syntax.Walk(p, func(n syntax.Node) bool {
		switch n.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ProcSubst:
			simple = simple && n == syntax.Node(p)
		}
		return simple
	})
	if !simple || p.Exp != nil && p.Exp.Op == syntax.OtherParamOps {
		return "", false
	}
	alone := *p
	alone.Param, alone.Index, alone.Excl = &syntax.Lit{Value: "v"}, nil, false
	config := &expand.Config{Env: expand.ListEnviron("v=" + value.Text)}
	text, err := expand.Literal(config, &syntax.Word{Parts: []syntax.WordPart{&alone}})
	return text, err == nil
}

// unescape removes the backslash before each of the special characters, or
// before any character if none are given.
func unescape(text, special string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// decodeEscapes reads the escapes of $'…' and echo -e.
func decodeEscapes(text string) string {
	if decoded, _, err := expand.Format(&expand.Config{}, text, nil); err == nil {
		return decoded
	}
	return text
}
