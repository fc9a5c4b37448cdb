package powershell

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// node is a piece of syntax. Its kind says what text and kids hold.
type node struct {
	kind kind
	text string
	kids []*node
	// raw is the source of a command's word.
	raw string
}

type kind uint8

const (
	sequence    kind = iota // statements; also ( ), $( ) and @( )
	branch                  // statements that may or may not run
	loop                    // text: the variable; kids: the items, the body
	function                // text: the name; kids: a scriptBlock
	pipeline                // kids: the stages
	redirected              // kids: a stage, then its redirects
	redirect                // text: the operator; kids: the file, if any
	command                 // text: "&", "." or ""; kids: the name, the arguments
	parameter               // text: the name; kids: the value after a colon, if any
	splat                   // text: the variable
	verbatim                // text: what follows --%
	assignment              // text: the operator; kids: the target, the value
	literal                 // text
	number                  // text
	template                // kids: the parts of a string
	variable                // text: the name in lower case
	array                   // kids: the elements
	hashtable               // kids: keys and values in turn
	scriptBlock             // kids: a sequence of parameters, a sequence of statements
	typeName                // text: the name in lower case, without "system."
	cast                    // text: as typeName; kids: the operand
	member                  // kids: the object, the name
	method                  // kids: the object, the name, the arguments
	index                   // kids: the object, the index
	unary                   // text: the operator; kids: the operand
	binary                  // text: the operator; kids: the operands
)

func tree(k kind, text string, kids ...*node) *node { return &node{kind: k, text: text, kids: kids} }

// Limits on a script, far above real use.
const (
	maxDepth = 200
	maxTerms = 2000 // operators or members in a row, each of which nests the tree
)

// errInputRedirect is the one error of which it is certain that PowerShell refuses the script
// too. Any other might be this parser's own shortcoming.
var errInputRedirect = errors.New("PowerShell has no < operator")

// parser reads the source directly: what a character means depends on where it stands.
type parser struct {
	src       string
	at, depth int
	// validators are the script blocks in attributes, which the tree has no other place for.
	validators []*node
}

// failure unwinds the parser.
type failure struct{ error }

func parse(code string) (script *node, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			script, err = nil, r.error
		default:
			panic(r)
		}
	}()
	p := &parser{src: strings.Map(plain, strings.ReplaceAll(code, "\r\n", "\n"))}
	script = p.script()
	if !p.done() {
		p.fail("a statement")
	}
	script.kids[1].kids = append(script.kids[1].kids, p.validators...)
	return script, nil
}

// plain maps the typographic characters that PowerShell accepts to those that they stand for.
func plain(r rune) rune {
	switch {
	case r == '\r':
		return '\n'
	case r >= '‘' && r <= '‛':
		return '\''
	case r >= '“' && r <= '„':
		return '"'
	case r >= '–' && r <= '―':
		return '-'
	case r == 0, r != '\n' && r != '\t' && unicode.IsSpace(r):
		return ' '
	}
	return r
}

func (p *parser) fail(want string) {
	panic(failure{fmt.Errorf("line %d lacks %s", 1+strings.Count(p.src[:p.at], "\n"), want)})
}

func (p *parser) limit(n, most int) {
	if n > most {
		panic(failure{errors.New("it is nested too deeply")})
	}
}

// deeper counts a level of nesting, until its result is called.
func (p *parser) deeper() func() {
	p.depth++
	p.limit(p.depth, maxDepth)
	return func() { p.depth-- }
}

func (p *parser) done() bool   { return p.at >= len(p.src) }
func (p *parser) rest() string { return p.src[p.at:] }

// peek returns the byte that lies ahead by n, or 0 past the end.
func (p *parser) peek(n int) byte {
	if p.at+n >= len(p.src) {
		return 0
	}
	return p.src[p.at+n]
}

func (p *parser) sees(set string) bool { return strings.IndexByte(set, p.peek(0)) >= 0 }

func (p *parser) eat(text string) bool {
	ok := strings.HasPrefix(p.rest(), text)
	if ok {
		p.at += len(text)
	}
	return ok
}

func (p *parser) expect(text string) {
	if p.lines(); !p.eat(text) {
		p.fail(text)
	}
}

// span consumes the bytes that match.
func (p *parser) span(match func(byte) bool) string {
	start := p.at
	for !p.done() && match(p.peek(0)) {
		p.at++
	}
	return p.src[start:p.at]
}

// until consumes up to and including end, and returns what came before it.
func (p *parser) until(end string) string {
	text, _, found := strings.Cut(p.rest(), end)
	if !found {
		p.fail(strings.TrimSpace(end))
	}
	p.at += len(text) + len(end)
	return text
}

// space skips blanks and comments within a line.
func (p *parser) space() {
	for {
		switch {
		case p.eat(" "), p.eat("\t"), p.eat("`\n"), p.eat("` "), p.eat("`\t"):
		case p.eat("<#"):
			p.until("#>")
		case p.sees("#"):
			p.span(func(c byte) bool { return c != '\n' })
		default:
			return
		}
	}
}

// lines skips line breaks too.
func (p *parser) lines() {
	for p.space(); p.eat("\n"); p.space() {
	}
}

// separators skips semicolons too.
func (p *parser) separators() {
	for p.lines(); p.eat(";"); p.lines() {
	}
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isName(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' || c >= 0x80 }

// endsWord reports whether a byte ends a word that is not in quotes.
func endsWord(c byte) bool { return strings.IndexByte("\x00 \t\n;|&(){},", c) >= 0 }

// endsStage reports whether a pipeline's stage ends here.
func (p *parser) endsStage() bool { return p.sees("\x00\n;|&)}") }
