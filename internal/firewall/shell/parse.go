package shell

import (
	"errors"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Limits on what one call may cost, all far above real use. Code past one of
// them is reported as unreadable, never skipped.
const (
	maxCodeBytes   = 1 << 20
	maxParserDepth = 3000     // stack frames
	maxNesting     = 100      // blocks, substitutions, functions and scripts
	maxSteps       = 50_000   // statements and brace expansions
	maxBytes       = 32 << 20 // text parsed and expanded
)

var (
	errTooLong    = errors.New("it is over 1 MiB long")
	errTooDeep    = errors.New("it is nested too deeply")
	errTooComplex = errors.New("it expands too far")
)

func parse(code string) (*syntax.File, error) {
	if len(code) > maxCodeBytes {
		return nil, errTooLong
	}
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(depthGuard{strings.NewReader(code)}, "")
}

// depthGuard stops the parser before it overflows the stack, which cannot be
// recovered from. Measuring the stack whenever the parser wants more input
// catches every kind of nesting, and mistakes no bracket in a string for one.
type depthGuard struct{ code *strings.Reader }

func (g depthGuard) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if g.code.Size() > 1024 && runtime.Callers(maxParserDepth, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return g.code.Read(p[:min(len(p), 1024)])
}
