package powershell

import (
	"slices"
	"strings"
)

// script reads the inside of a script block: its parameters, then its statements.
func (p *parser) script() *node {
	parameters := tree(sequence, "")
	p.separators()
	start := p.at
	for p.sees("[") {
		p.bracketed()
		p.lines()
	}
	if p.keyword("param") != "" && p.follows("(") {
		parameters = p.parameters()
	} else {
		p.at = start
	}
	return tree(scriptBlock, "", parameters, p.statements())
}

// follows reports whether one of a set of bytes is next, on this line or a later one.
func (p *parser) follows(set string) bool {
	start := p.at
	if p.lines(); p.sees(set) {
		return true
	}
	p.at = start
	return false
}

// parameters returns each as an assignment of its default, or as a bare variable.
func (p *parser) parameters() *node {
	list := tree(sequence, "")
	p.expect("(")
	for p.lines(); !p.eat(")"); p.lines() {
		for ; p.sees("["); p.lines() {
			p.bracketed()
		}
		if !p.startsVariable() {
			p.fail("a parameter")
		}
		n := p.variable()
		if p.lines(); p.eat("=") {
			n = tree(assignment, "=", n, p.expression(false))
		}
		list.kids = append(list.kids, n)
		p.lines()
		p.eat(",")
	}
	return list
}

func (p *parser) statements() *node {
	list := tree(sequence, "")
	for p.separators(); !p.sees("\x00)}"); p.separators() {
		list.kids = append(list.kids, p.statement())
	}
	return list
}

// keyword consumes and returns the next word if it is one of those listed.
func (p *parser) keyword(words ...string) string {
	start := p.at
	p.lines()
	if word := strings.ToLower(p.span(isLetter)); endsWord(p.peek(0)) && slices.Contains(words, word) {
		return word
	}
	p.at = start
	return ""
}

var keywords = strings.Fields(`if foreach for while do switch try trap function filter workflow class enum
	return throw exit break continue begin process end clean dynamicparam`)

func (p *parser) statement() *node {
	defer p.deeper()()
	if p.lines(); p.sees(":") && isLetter(p.peek(1)) { // a loop's label
		p.at++
		p.span(isName)
	}
	start := p.at
	switch word := p.keyword(keywords...); word {
	case "":
	case "if":
		n := tree(branch, "", p.condition(), p.body())
		for p.keyword("elseif") != "" {
			n.kids = append(n.kids, p.condition(), p.body())
		}
		if p.keyword("else") != "" {
			n.kids = append(n.kids, p.body())
		}
		return n
	case "while":
		return tree(branch, "", p.condition(), p.body())
	case "do":
		body := p.body()
		if p.keyword("while", "until") == "" {
			p.fail("while or until")
		}
		return tree(branch, "", body, p.condition())
	case "for":
		p.expect("(")
		head := p.statements()
		p.expect(")")
		return tree(branch, "", silent(head), p.body())
	case "foreach":
		return p.forEach()
	case "switch":
		return p.switchStatement()
	case "try":
		n := tree(branch, "", p.body())
		for p.keyword("catch", "finally") != "" {
			n.kids = append(n.kids, p.handler())
		}
		if len(n.kids) == 1 {
			p.fail("catch or finally")
		}
		return n
	case "trap":
		return tree(branch, "", p.handler())
	case "function", "filter", "workflow":
		p.lines()
		name := p.span(func(c byte) bool { return !endsWord(c) })
		return tree(function, unscoped(strings.ToLower(name)), p.functionBody())
	case "class", "enum":
		return p.class()
	case "break", "continue":
		if p.space(); p.endsStage() {
			return tree(sequence, "")
		}
		return silent(p.argument()) // a label
	case "return", "throw", "exit":
		if p.space(); p.endsStage() {
			return tree(sequence, "")
		}
		return p.statement()
	default: // a named block
		if p.follows("{") {
			return p.body()
		}
		p.at = start
	}
	return p.chain()
}

// silent wraps what is evaluated without being output.
func silent(n *node) *node { return tree(cast, "void", n) }

func (p *parser) condition() *node {
	p.expect("(")
	n := p.statement()
	p.expect(")")
	return silent(n)
}

func (p *parser) body() *node {
	p.expect("{")
	n := p.statements()
	p.expect("}")
	return n
}

// handler reads the types that catch or trap may name, and its body.
func (p *parser) handler() *node {
	for p.follows("[,") {
		if !p.eat(",") {
			p.bracketed()
		}
	}
	return p.body()
}

func (p *parser) forEach() *node {
	p.expect("(")
	if p.lines(); !p.startsVariable() {
		p.fail("a variable")
	}
	name := p.variable().text
	if p.lines(); !strings.EqualFold(p.span(isLetter), "in") {
		p.fail("in")
	}
	items := p.statement()
	p.expect(")")
	return tree(loop, name, items, p.body())
}

// switchStatement reads a switch as a loop over all its clauses.
func (p *parser) switchStatement() *node {
	var items *node
	for p.follows("-") {
		if p.at++; strings.HasPrefix(strings.ToLower(p.span(isLetter)), "f") {
			p.space()
			items = tree(command, "", tree(literal, "Get-Content"), p.argument())
		}
	}
	if items == nil {
		items = p.condition().kids[0]
	}
	clauses := tree(branch, "")
	p.expect("{")
	for p.separators(); !p.eat("}"); p.separators() {
		clauses.kids = append(clauses.kids, silent(p.argument()), p.body())
	}
	return tree(loop, "_", items, clauses)
}

func (p *parser) functionBody() *node {
	var parameters *node
	if p.follows("(") {
		parameters = p.parameters()
	}
	p.expect("{")
	block := p.script()
	if p.expect("}"); parameters != nil {
		block.kids[0] = parameters
	}
	return block
}

// class keeps the code of a class or an enum: its methods and initial values, any of which may run.
func (p *parser) class() *node {
	n := tree(branch, "")
	p.until("{")
	for p.separators(); !p.eat("}"); p.separators() {
		switch {
		case p.sees("["):
			p.bracketed()
		case p.startsVariable():
			p.variable()
		case p.eat("="):
			n.kids = append(n.kids, p.expression(true))
		case p.span(isName) == "":
			p.fail("a member")
		case p.follows("("):
			n.kids = append(n.kids, p.functionBody())
		}
	}
	return silent(n)
}

// chain reads pipelines that && and || join.
func (p *parser) chain() *node {
	first, others := p.pipeline(), tree(branch, "")
	for p.eat("&&") || p.eat("||") {
		p.lines()
		others.kids = append(others.kids, p.pipeline())
	}
	if !p.eat("&") && !p.endsStage() {
		p.fail("the end of a statement")
	}
	if others.kids == nil {
		return first
	}
	return tree(sequence, "", first, others)
}

func (p *parser) pipeline() *node {
	n := tree(pipeline, "")
	for {
		if !p.startsExpression() {
			n.kids = append(n.kids, p.command())
		} else if n.kids != nil {
			p.fail("a command")
		} else {
			value := p.expression(true)
			if operator := p.assignmentOperator(); operator != "" {
				return tree(assignment, operator, value, p.statement())
			}
			stage := tree(redirected, "", value)
			for p.space(); p.redirect(stage); p.space() {
			}
			n.kids = append(n.kids, stage)
		}
		if p.space(); !p.follows("|") || p.peek(1) == '|' {
			return n
		}
		p.at++
		p.lines()
	}
}

func (p *parser) assignmentOperator() string {
	p.space()
	for _, operator := range [...]string{"=", "+=", "-=", "*=", "/=", "%=", "??="} {
		if p.eat(operator) {
			return operator
		}
	}
	return ""
}

// redirect adds the next redirect to a stage, if one is next.
func (p *parser) redirect(stage *node) bool {
	start := p.at
	if p.sees("<") {
		if stage.kids[0].kind != command || p.src[start-1] != ' ' || strings.Contains(p.src, "--%") {
			p.fail("an argument")
		}
		panic(failure{errInputRedirect})
	}
	if p.sees("*123456") {
		p.at++
	}
	switch {
	case p.eat(">&1"), p.eat(">&2"):
	case p.eat(">>"), p.eat(">"):
		operator := p.src[start:p.at]
		p.space()
		stage.kids = append(stage.kids, tree(redirect, operator, p.argument()))
	default:
		p.at = start
	}
	return p.at > start
}

func (p *parser) command() *node {
	n := tree(command, "")
	stage := tree(redirected, "", n)
	if p.sees("&") && p.peek(1) != '&' || p.sees(".") && strings.IndexByte(" \t$'\"({", p.peek(1)) >= 0 {
		n.text = p.rest()[:1]
		p.at++
		p.space()
	}
	start := p.at
	n.kids = []*node{p.argument()}
	n.kids[0].raw = p.src[start:p.at]
	for p.space(); !p.endsStage(); p.space() {
		if start = p.at; !p.redirect(stage) {
			word := p.commandWord()
			word.raw = p.src[start:p.at]
			n.kids = append(n.kids, word)
		}
	}
	return stage
}

func (p *parser) commandWord() *node {
	start := p.at
	switch {
	case p.eat("--% "), p.eat("--%\t"):
		return tree(verbatim, p.span(func(c byte) bool { return c != '\n' && c != '|' }))
	case p.sees("@") && isName(p.peek(1)):
		p.at++
		if name := p.span(func(c byte) bool { return isName(c) || c == ':' }); endsWord(p.peek(0)) {
			return tree(splat, unscoped(strings.ToLower(name)))
		}
	case p.sees("-") && (isLetter(p.peek(1)) || p.peek(1) == '?'):
		name := p.span(func(c byte) bool { return !endsWord(c) && strings.IndexByte(":'\"$`", c) < 0 })[1:]
		if p.eat(":") {
			p.space()
			return tree(parameter, name, p.arguments())
		} else if endsWord(p.peek(0)) {
			return tree(parameter, name)
		}
	}
	p.at = start
	return p.arguments()
}

// arguments reads an argument, or several that commas join.
func (p *parser) arguments() *node {
	list := tree(array, "", p.argument())
	for {
		end := p.at
		if p.space(); !p.eat(",") {
			p.at = end
			break
		}
		p.lines()
		list.kids = append(list.kids, p.argument())
	}
	if len(list.kids) == 1 {
		return list.kids[0]
	}
	return list
}

func (p *parser) argument() *node {
	start := p.at
	switch {
	case p.sees("({'\""), p.sees("$@") && p.peek(1) == '(', p.sees("@") && strings.IndexByte("{'\"", p.peek(1)) >= 0:
		return p.postfix(p.primary())
	case p.startsVariable():
		if v := p.variable(); endsWord(p.peek(0)) || p.sees("[") || p.sees(".") && (isName(p.peek(1)) || strings.IndexByte("$'\"(", p.peek(1)) >= 0) {
			return p.postfix(v)
		}
		p.at = start
	}
	return p.bareWord()
}
