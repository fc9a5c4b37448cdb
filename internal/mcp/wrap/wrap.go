// Package wrap puts "cordon mcp" in front of the servers in an MCP client's
// configuration file, and takes it out again.
//
// It changes only a server's command and the start of its arguments. These say
// all that is needed to undo it, so that works without any of Cordon's own files.
package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cordon/cordon/internal/safefile"
)

const maxFile = 64 << 20

// Wrapper is how the proxy is started.
type Wrapper struct {
	Program string
	// Home is Cordon's folder, if it is not the usual one.
	Home string
}

// Report says what was done to a file, by the servers' names.
type Report struct {
	Changed []string
	// Already lists the servers that were wrapped before.
	Already []string
	Left    []Left
}

// Left is a server that stays as it is.
type Left struct{ Name, Why string }

// Edit returns a file's new content.
type Edit func(path string, content []byte) ([]byte, Report, error)

// Apply edits the file at path, which need not exist.
func (edit Edit) Apply(path string, dryRun bool) (Report, error) {
	before, err := safefile.Read(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Report{}, nil
	} else if err != nil {
		return Report{}, err
	}
	after, report, err := edit(path, before)
	if err != nil {
		return Report{}, fmt.Errorf("%w; the file was not changed", err)
	}
	if dryRun || bytes.Equal(before, after) {
		return report, nil
	}
	return report, safefile.Replace(safefile.Resolve(path), after)
}

// word is a string in the file.
type word struct {
	text       string
	start, end int
}

// server is one entry of a configuration.
type server struct {
	name    string
	remote  bool
	command *word
	// odd is set if the command or the arguments are not plain strings.
	odd bool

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
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		return nil, fmt.Errorf("%s is in UTF-16: save it as UTF-8", path)
	}
	if rest, ok := bytes.CutPrefix(content, []byte("\ufeff")); ok {
		content = append([]byte("   "), rest...) // keeps the offsets
	}
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		return parseTOML(path, content)
	}
	return parseJSON(path, content)
}

// quote spells a string for JSON and TOML alike.
func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s)
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func (w Wrapper) isProxy(s *server) bool {
	if s.command == nil || len(s.args) == 0 || s.args[0].text != "mcp" {
		return false
	}
	name := s.command.text[strings.LastIndexAny(s.command.text, `/\`)+1:]
	return s.command.text == w.Program || strings.HasPrefix(name, "cordon")
}

// flags returns the proxy's arguments. The spelling of --name records whether
// the server had arguments of its own, be it an empty list.
func (w Wrapper) flags(name string, hadArgs bool) []string {
	flags := []string{"mcp"}
	if w.Home != "" {
		flags = append(flags, "--home", w.Home)
	}
	if hadArgs {
		return append(flags, "--name", name, "--")
	}
	return append(flags, "--name="+name, "--")
}

// original returns the index in s.args of the server's own command, or 0 unless
// Wrap could have written s.
func (w Wrapper) original(s *server) (index int, hadArgs bool) {
	if !w.isProxy(s) || s.odd {
		return 0, false
	}
	is := func(i int, text string) bool { return i < len(s.args) && s.args[i].text == text }
	i := 1
	if is(i, "--home") {
		i += 2
	}
	if hadArgs = is(i, "--name"); hadArgs {
		i++
	} else if i >= len(s.args) || !strings.HasPrefix(s.args[i].text, "--name=") {
		return 0, false
	}
	if !is(i+1, "--") || i+2 >= len(s.args) {
		return 0, false
	}
	return i + 2, hadArgs
}

// Wrap is the Edit that wraps every server with a command. One that it wrapped
// before is brought up to date.
func (w Wrapper) Wrap(path string, content []byte) ([]byte, Report, error) {
	servers, err := parse(path, content)
	if err != nil {
		return nil, Report{}, err
	}
	var (
		report  Report
		splices []splice
	)
	for _, s := range servers {
		switch why := obstacle(s); {
		case w.isProxy(s):
			if update := w.update(s); len(update) > 0 {
				report.Changed, splices = append(report.Changed, s.name), append(splices, update...)
			} else {
				report.Already = append(report.Already, s.name)
			}
		case why != "":
			report.Left = append(report.Left, Left{s.name, why})
		default:
			report.Changed, splices = append(report.Changed, s.name), append(splices, w.wrap(s, content)...)
		}
	}
	return checked(path, apply(content, splices), report)
}

func obstacle(s *server) string {
	switch {
	case s.remote:
		return `it is remote, and the client's sign-in would be lost; see "cordon mcp --url"`
	case s.odd || s.command == nil || s.command.text == "" || s.name == "":
		return "it has no plain name, command and arguments"
	case len(s.args) == 0 && strings.Contains(s.command.text, " "):
		if _, err := os.Stat(s.command.text); err != nil {
			return `its command is a whole line: move the arguments to "args"`
		}
	}
	return ""
}

func (w Wrapper) wrap(s *server, content []byte) []splice {
	words := w.flags(s.name, s.opening > 0)
	for i := range words {
		words[i] = quote(words[i])
	}
	words = append(words, string(content[s.command.start:s.command.end]))
	program := splice{s.command.start, s.command.end, quote(w.Program)}
	switch {
	case s.opening == 0:
		return []splice{program, {s.newArgsAt, s.newArgsAt, s.newArgs + "[" + strings.Join(words, ", ") + "]"}}
	case len(s.args) == 0:
		return []splice{program, {s.opening, s.opening, strings.Join(words, ", ")}}
	}
	first, separator := s.args[0].start, ", "
	if space := string(content[s.opening:first]); strings.Contains(space, "\n") && strings.TrimSpace(space) == "" {
		separator = "," + space
	}
	return []splice{program, {first, first, strings.Join(words, separator) + separator}}
}

// update points a server that Wrap has wrapped at the program and home of today.
func (w Wrapper) update(s *server) (splices []splice) {
	if index, _ := w.original(s); index == 0 {
		return nil
	}
	if s.command.text != w.Program {
		splices = append(splices, splice{s.command.start, s.command.end, quote(w.Program)})
	}
	switch next := s.args[1]; {
	case next.text != "--home" && w.Home != "":
		splices = append(splices, splice{next.start, next.start, `"--home", ` + quote(w.Home) + ", "})
	case next.text == "--home" && w.Home == "":
		splices = append(splices, splice{next.start, s.args[3].start, ""})
	case next.text == "--home" && s.args[2].text != w.Home:
		splices = append(splices, splice{s.args[2].start, s.args[2].end, quote(w.Home)})
	}
	return splices
}

// Unwrap is the Edit that undoes Wrap.
func (w Wrapper) Unwrap(path string, content []byte) ([]byte, Report, error) {
	servers, err := parse(path, content)
	if err != nil {
		return nil, Report{}, err
	}
	var (
		report  Report
		splices []splice
	)
	for _, s := range servers {
		index, hadArgs := w.original(s)
		if index == 0 {
			if w.isProxy(s) {
				report.Left = append(report.Left, Left{s.name, "it has flags that Cordon did not write"})
			}
			continue
		}
		own := s.args[index]
		cut := splice{start: s.args[0].start, end: own.end}
		switch rest := content[own.end:]; {
		case index+1 < len(s.args):
			cut.end = s.args[index+1].start
		case !hadArgs && s.argsFrom >= s.command.end:
			cut = splice{start: s.argsFrom, end: s.argsTo}
		case bytes.HasPrefix(bytes.TrimSpace(rest), []byte(",")):
			cut.end += bytes.IndexByte(rest, ',') + 1
		}
		report.Changed = append(report.Changed, s.name)
		splices = append(splices, splice{s.command.start, s.command.end, string(content[own.start:own.end])}, cut)
	}
	return checked(path, apply(content, splices), report)
}

// checked keeps a layout that nobody foresaw from costing the user their file.
func checked(path string, content []byte, report Report) ([]byte, Report, error) {
	if _, err := parse(path, content); err != nil {
		return nil, Report{}, fmt.Errorf("%s has a layout that Cordon cannot edit", path)
	}
	return content, report, nil
}
