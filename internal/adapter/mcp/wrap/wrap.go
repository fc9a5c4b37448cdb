// Package wrap puts "cordon mcp" in front of the servers in an MCP client's
// configuration file, and takes it out again.
//
// The proxy's arguments say all that is needed to undo that, so it works without
// any of Cordon's own files.
package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

const maxFile = 64 << 20

// Wrapper is how the proxy is started.
type Wrapper struct {
	Program string
	// Home is Cordon's folder, if it is not the usual one.
	Home string
	// Remote also wraps the remote servers that may sign in by OAuth, or have a key in their URL.
	Remote bool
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

func (w Wrapper) isProxy(s *server) bool {
	if s.command == nil || len(s.args) == 0 || s.args[0].text != "mcp" {
		return false
	}
	name := s.command.text[strings.LastIndexAny(s.command.text, `/\`)+1:]
	return s.command.text == w.Program || strings.HasPrefix(name, "cordon")
}

// flags returns the proxy's first arguments. "--name N" records that the server had an args list, even
// an empty one, and "--name=N" that it had none.
func (w Wrapper) flags(name string, hadArgs bool) []string {
	flags := []string{"mcp"}
	if w.Home != "" {
		flags = append(flags, "--home", w.Home)
	}
	if hadArgs {
		return append(flags, "--name", name)
	}
	return append(flags, "--name="+name)
}

// wrapping is what the arguments of a wrapped server say of it.
type wrapping struct {
	// own is the index of the server's own command, or of its URL.
	own     int
	hadArgs bool
	was     string // of a remote server
}

// wrapping reports false unless Wrap could have written s.
func (w Wrapper) wrapping(s *server) (found wrapping, ok bool) {
	if !w.isProxy(s) || s.unsupported {
		return found, false
	}
	is := func(i int, text string) bool { return i < len(s.args) && s.args[i].text == text }
	i := 1
	if is(i, "--home") {
		i += 2
	}
	if found.hadArgs = is(i, "--name"); found.hadArgs {
		i++
	} else if i >= len(s.args) || !strings.HasPrefix(s.args[i].text, "--name=") {
		return found, false
	}
	if last := len(s.args) - 1; !found.hadArgs && i < last && s.isOwnRemote(s.args[i+1:last]) {
		return wrapping{own: last, was: s.args[i+2].text}, true
	}
	found.own = i + 2
	return found, is(i+1, "--") && found.own < len(s.args)
}

// Wrap is the Edit that wraps every server that it can. One that it wrapped
// before is brought up to date.
func (w Wrapper) Wrap(path string, file []byte) ([]byte, Report, error) {
	return editEach(path, file, func(s *server, content []byte, report *Report) []splice {
		switch why := w.whyNotWrap(s, content); {
		case w.isProxy(s):
			update := w.update(s)
			if len(update) == 0 {
				report.Already = append(report.Already, s.name)
			}
			return update
		case why != "":
			report.Left = append(report.Left, Left{s.name, why})
			return nil
		}
		return w.wrap(s, content)
	})
}

func (w Wrapper) whyNotWrap(s *server, content []byte) string {
	switch {
	case s.unsupported || s.command == nil || s.command.text == "" || s.name == "":
		return "it has no plain name, command and arguments"
	case s.urlKey != "":
		return w.whyNotWrapRemote(s, content)
	case len(s.args) == 0 && strings.Contains(s.command.text, " "):
		if _, err := os.Stat(s.command.text); err != nil {
			return `its command is a whole line: move the arguments to "args"`
		}
	}
	return ""
}

func (w Wrapper) wrap(s *server, content []byte) []splice {
	if s.urlKey == "" {
		return w.prefix(s, content, []string{"--"})
	}
	flags, renamed := s.toCommand(content)
	return append(renamed, w.prefix(s, content, flags)...)
}

// prefix puts the proxy, whose arguments end in flags, before s.command.
func (w Wrapper) prefix(s *server, content []byte, flags []string) []splice {
	words := append(w.flags(s.name, s.opening > 0), flags...)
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

// update points a wrapped server at the current program and home.
func (w Wrapper) update(s *server) (splices []splice) {
	if _, ok := w.wrapping(s); !ok {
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
func (w Wrapper) Unwrap(path string, file []byte) ([]byte, Report, error) {
	return editEach(path, file, func(s *server, content []byte, report *Report) []splice {
		if found, ok := w.wrapping(s); ok {
			return found.undo(s, content)
		} else if w.isProxy(s) {
			report.Left = append(report.Left, Left{s.name, "it has flags that Cordon did not write"})
		}
		return nil
	})
}

func (found wrapping) undo(s *server, content []byte) []splice {
	own := s.args[found.own]
	cut := splice{start: s.args[0].start, end: own.end}
	switch {
	case found.own+1 < len(s.args):
		cut.end = s.args[found.own+1].start
	case !found.hadArgs && s.argsFrom >= s.command.end:
		cut = splice{start: s.argsFrom, end: s.argsTo}
	case found.was != "": // a client may refuse a URL with arguments, even with none
		cut = splice{start: s.setting("args").key.start, end: pastComma(content, s.argsTo)}
	default:
		cut.end = pastComma(content, own.end)
	}
	splices := []splice{{s.command.start, s.command.end, string(content[own.start:own.end])}, cut}
	if found.was != "" {
		splices = append(splices, s.toRemote(content, found.was)...)
	}
	return splices
}

// pastComma moves an offset past the comma that follows it, if one does.
func pastComma(content []byte, at int) int {
	if rest := content[at:]; bytes.HasPrefix(bytes.TrimSpace(rest), []byte(",")) {
		return at + bytes.IndexByte(rest, ',') + 1
	}
	return at
}

// editEach makes the changes that change returns for each server of a file.
func editEach(path string, file []byte, change func(_ *server, content []byte, _ *Report) []splice) ([]byte, Report, error) {
	content, err := safefile.UTF8(file)
	if err != nil {
		return nil, Report{}, fmt.Errorf("%s: %w", path, err)
	}
	bom := file[:len(file)-len(content)]
	servers, err := parse(path, content)
	if err != nil {
		return nil, Report{}, err
	}
	var (
		report  Report
		splices []splice
	)
	for _, s := range servers {
		if changes := change(s, content, &report); len(changes) > 0 {
			report.Changed, splices = append(report.Changed, s.name), append(splices, changes...)
		}
	}
	// An unexpected layout must not corrupt the user's file.
	content = apply(content, splices)
	if _, err := parse(path, content); err != nil {
		return nil, Report{}, fmt.Errorf("%s has a layout that Cordon cannot edit", path)
	}
	return slices.Concat(bom, content), report, nil
}
