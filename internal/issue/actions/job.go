// Package actions is Cordon's side of GitHub Actions: a job's outputs, summary
// and log, the workflow that Cordon writes, and a check of other workflows.
package actions

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// SetOutputs passes values to later steps, and does nothing outside a job. The file is line-based, so
// a value must be a word, a number or a hash.
func SetOutputs(values map[string]string) error {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if strings.Trim(values[name], "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return fmt.Errorf("the output %s is not a plain word", name)
		}
		fmt.Fprintf(&lines, "%s=%s\n", name, values[name])
	}
	return appendTo("GITHUB_OUTPUT", lines.String())
}

// Summarise adds Markdown to the job's summary, if this is a job.
func Summarise(markdown string) error { return appendTo("GITHUB_STEP_SUMMARY", markdown+"\n") }

func appendTo(variable, text string) error {
	path := os.Getenv(variable)
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// Inert escapes text into one line that the runner cannot take for a workflow command. The caller must
// print a prefix before it.
func Inert(text string) string { return strings.ReplaceAll(printable.Line(text), "##[", "## [") }

// maxLine is the length at which a line of a Log is broken.
const maxLine = 64 << 10

// Log shows untrusted output. It is safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	out     io.Writer
	token   string
	pending []byte
}

// OpenLog turns the runner's workflow commands off until Close. Each line is also redacted and
// escaped, in case the stop token leaks.
func OpenLog(out io.Writer) *Log {
	l := &Log{out: out}
	if os.Getenv("GITHUB_ACTIONS") != "" {
		l.token = rand.Text()
		fmt.Fprintf(out, "::stop-commands::%s\n", l.token)
	}
	return l
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, p...)
	// Lines are redacted together, since a private key spans several.
	if end := bytes.LastIndexByte(l.pending, '\n') + 1; end > 0 {
		l.show(end)
	} else if len(l.pending) > maxLine {
		l.show(len(l.pending))
	}
	return len(p), nil
}

func (l *Log) show(end int) {
	for line := range strings.Lines(redact.WithoutFingerprints(redact.New(nil).Text(string(l.pending[:end])))) {
		fmt.Fprintln(l.out, "|", Inert(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	l.pending = slices.Delete(l.pending, 0, end)
}

// Close shows what is left, and lets the runner obey commands again.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.show(len(l.pending)); l.token != "" {
		fmt.Fprintf(l.out, "::%s::\n", l.token)
	}
}
