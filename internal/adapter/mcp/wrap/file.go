package wrap

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// word is a string in the file.
type word struct {
	text       string
	start, end int
}

// server is one entry of a configuration.
type server struct {
	name string
	// command holds the URL of a remote server, which is one with a urlKey.
	command            *word
	urlKey, headersKey string
	settings           []setting
	// unsupported is set if the command or the arguments are not plain strings.
	unsupported bool

	args []word
	// opening is the offset after the bracket of args, or 0 if there is no such
	// member. That member spans argsFrom to argsTo.
	opening, argsFrom, argsTo int
	// newArgs is the text that starts such a member, if it is put at newArgsAt.
	newArgs   string
	newArgsAt int
}

// splice replaces a part of the file.
type splice struct {
	start, end int
	text       string
}

func apply(content []byte, splices []splice) []byte {
	slices.SortStableFunc(splices, func(a, b splice) int { return a.start - b.start })
	var out []byte
	at := 0
	for _, s := range splices {
		out, at = append(append(out, content[at:s.start]...), s.text...), s.end
	}
	return append(out, content[at:]...)
}

// parse finds the servers of a JSON or, by its name, TOML file.
func parse(path string, content []byte) ([]*server, error) {
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return parseTOML(path, content)
	}
	return parseJSON(path, content)
}

// quote writes a string that is valid in both JSON and TOML.
func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
