// Package toolconfig reads other programs' settings, which may come from a
// stranger's repository. The parsers recurse without a limit, and Go cannot
// recover from a full stack, so nesting is bounded before they run.
package toolconfig

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	// maxDepth is the deepest nesting of JSON.
	maxDepth = 1000
	// maxOpenings bounds TOML's nesting by the characters that can add a level.
	maxOpenings = 20_000
)

// TOML decodes a TOML file into v.
func TOML(content []byte, v any) error {
	content, err := safefile.UTF8(content)
	if err != nil {
		return err
	}
	if bytes.Count(content, []byte("["))+bytes.Count(content, []byte("{")) > maxOpenings {
		return fmt.Errorf("it has more than %d lists and tables", maxOpenings)
	}
	for line := range bytes.Lines(content) {
		if bytes.Count(line, []byte(".")) > maxOpenings {
			return fmt.Errorf("a line has more than %d dots", maxOpenings)
		}
	}
	err = toml.Unmarshal(content, v)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// JSON returns a file as plain JSON, with spaces for comments and trailing commas.
func JSON(content []byte) ([]byte, error) {
	content, err := safefile.UTF8(content)
	if err == nil {
		err = CheckDepth(content)
	}
	if err != nil {
		return nil, err
	}
	return hujson.Standardize(append(slices.Clip(content), '\n')) // on a copy, in which a last comment ends
}

// CheckDepth refuses JSON, with or without comments, that is nested too deep.
func CheckDepth(content []byte) error {
	depth := 0
	for i := 0; i < len(content); i++ {
		switch rest := content[i:]; {
		case rest[0] == '"':
			for i++; i < len(content) && content[i] != '"'; i++ {
				if content[i] == '\\' {
					i++
				}
			}
		case bytes.HasPrefix(rest, []byte("//")):
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			i += len(comment)
		case bytes.HasPrefix(rest, []byte("/*")):
			comment, _, _ := bytes.Cut(rest[2:], []byte("*/"))
			i += len(comment) + len("/**/") - 1
		case rest[0] == ']' || rest[0] == '}':
			depth--
		case rest[0] == '[' || rest[0] == '{':
			if depth++; depth > maxDepth {
				return fmt.Errorf("it is nested more than %d deep", maxDepth)
			}
		}
	}
	return nil
}
