package powershell

import (
	"regexp"
	"strings"
	"sync"
)

// precedence ranks the binary operators.
var precedence = sync.OnceValue(func() map[string]int {
	ranks := map[string]int{}
	for rank, operators := range []string{"-and -or -xor", "-band -bor -bxor", `-eq -ne -gt -ge -lt -le -like -notlike -match -notmatch -replace
		-contains -notcontains -in -notin -split -join -is -isnot -as -shl -shr`, "??", "+ -", "* / %", "-f", ".."} {
		for operator := range strings.FieldsSeq(operators) {
			ranks[operator] = rank + 1
		}
	}
	return ranks
})

var numeral = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)(0x[0-9a-f]+|0b[01]+|(\d+(\.\d+)?|\.\d+)(e[+-]?\d+)?)(u?[lsy]|[dun])?([kmgtp]b)?`)
})

// startsExpression tells an expression from a command, at the start of a pipeline.
func (p *parser) startsExpression() bool {
	if isDigit(p.peek(0)) || p.sees(".") && isDigit(p.peek(1)) { // but 7z is a command
		n := len(numeral().FindString(p.rest()))
		return endsWord(p.peek(n)) || strings.IndexByte("+-*/%>]", p.peek(n)) >= 0 || strings.HasPrefix(p.rest()[n:], "..")
	}
	return p.sees("(@[{'\"!,+-") || p.startsVariable() || strings.HasPrefix(p.rest(), "$(")
}

// expression reads one. Among a method's arguments, commas do not make an array.
func (p *parser) expression(commas bool) *node {
	defer p.deeper()()
	n := p.binary(1, commas)
	if p.space(); p.eat("?") {
		yes := p.expression(commas)
		p.expect(":")
		return tree(binary, "?", tree(sequence, "", silent(n), yes), p.expression(commas))
	}
	return n
}

func (p *parser) binary(least int, commas bool) *node {
	left := p.list(commas)
	for terms := 0; ; terms++ {
		p.limit(terms, maxTerms)
		p.space()
		start := p.at
		operator := p.operator()
		if precedence()[operator] < least || p.sees("=") || operator == "*" && p.sees(">") {
			p.at = start
			return left
		}
		left = tree(binary, operator, left, p.binary(precedence()[operator]+1, commas))
	}
}

// operator consumes what may be one, and returns it without the mark for case.
func (p *parser) operator() string {
	start := p.at
	switch {
	case p.sees("-") && isLetter(p.peek(1)):
		p.at++
		name := strings.ToLower(p.span(isLetter))
		if precedence()["-"+name] == 0 && (name[0] == 'c' || name[0] == 'i') {
			name = name[1:]
		}
		return "-" + name
	case p.eat(".."), p.eat("??"):
	case p.sees("+-*/%"):
		p.at++
	}
	return p.src[start:p.at]
}

func (p *parser) list(commas bool) *node {
	list := tree(array, "", p.unary())
	for p.space(); commas && p.eat(","); p.space() {
		list.kids = append(list.kids, p.unary())
	}
	if len(list.kids) == 1 {
		return list.kids[0]
	}
	return list
}

func (p *parser) unary() *node {
	defer p.deeper()()
	p.lines()
	switch {
	case p.sees("-") && isLetter(p.peek(1)):
		operator := p.operator()
		if !oneOf(operator, "-not", "-bnot", "-join", "-split") {
			p.fail("a value")
		}
		return tree(unary, operator, p.unary())
	case p.eat(","):
		return tree(array, "", p.unary())
	case p.sees("!+-"):
		p.at++
		return tree(unary, p.src[p.at-1:p.at], p.unary())
	case p.sees("["):
		name := className(p.bracketed())
		end := p.at
		if p.space(); p.sees("$(@[{'\"!") || isDigit(p.peek(0)) || p.sees("-") && isDigit(p.peek(1)) {
			return tree(cast, name, p.unary())
		}
		p.at = end
		return p.postfix(tree(typeName, name))
	}
	n := p.postfix(p.primary())
	if p.eat("++") || p.eat("--") {
		return silent(tree(assignment, "=", n, tree(unary, "++", tree(number, "1"))))
	}
	return n
}

func className(name string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "system.")
}

// bracketed reads a type or an attribute.
func (p *parser) bracketed() string {
	start := p.at + 1
	for depth := 0; ; {
		switch {
		case p.done():
			p.fail("]")
		case p.sees("'\""):
			p.primary()
		case p.eat("["):
			depth++
		case p.eat("]"):
			if depth--; depth == 0 {
				return p.src[start : p.at-1]
			}
		case p.sees("{"):
			p.validators = append(p.validators, silent(p.primary()))
		default:
			p.at++
		}
	}
}

func (p *parser) primary() *node {
	defer p.deeper()()
	switch {
	case p.eat("$("), p.eat("@("):
		n := p.statements()
		p.expect(")")
		return n
	case p.eat("("):
		n := p.statement()
		p.expect(")")
		return tree(sequence, "(", n)
	case p.eat("@{"):
		return p.hashtable()
	case p.eat("{"):
		start := p.at
		n := p.script()
		n.text = p.src[start:p.at]
		p.expect("}")
		return n
	case p.sees("'\"@"):
		return p.quoted()
	case p.startsVariable():
		return p.variable()
	}
	digits := numeral().FindString(p.rest())
	if digits == "" {
		p.fail("a value")
	}
	p.at += len(digits)
	return tree(number, digits)
}

func (p *parser) hashtable() *node {
	n := tree(hashtable, "")
	for p.separators(); !p.eat("}"); p.separators() {
		key := p.name()
		p.expect("=")
		n.kids = append(n.kids, key, p.statement())
	}
	return n
}

// name reads a member's name or a key, which may be computed.
func (p *parser) name() *node {
	if word := p.span(isName); word != "" {
		return tree(literal, word)
	}
	return p.primary()
}

// postfix reads the members, calls and indexes that follow a value.
func (p *parser) postfix(n *node) *node {
	for terms := 0; ; terms++ {
		p.limit(terms, maxTerms)
		switch {
		case p.eat("["), p.eat("?["):
			n = tree(index, "", n, p.expression(true))
			p.expect("]")
		case p.sees(".") && p.peek(1) != '.' && (isName(p.peek(1)) || strings.IndexByte("$'\"(\n", p.peek(1)) >= 0) && p.eat("."), p.eat("::"), p.eat("?."):
			p.lines()
			if n = tree(member, "", n, p.name()); p.sees("{") { // as in .Where{ }
				n.kind, n.kids = method, append(n.kids, p.primary())
			} else if p.eat("(") {
				n.kind, n.kids = method, append(n.kids, p.methodArguments()...)
			}
		default:
			return n
		}
	}
}

func (p *parser) methodArguments() (list []*node) {
	if p.lines(); p.eat(")") {
		return nil
	}
	for more := true; more; more = p.eat(",") {
		list = append(list, p.expression(false))
		p.lines()
	}
	p.expect(")")
	return list
}
