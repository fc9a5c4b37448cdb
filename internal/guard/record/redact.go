package record

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// NewRedactor returns one that also knows the secrets in the given texts and in the
// usual credential files, which may stand elsewhere in a form that gives nothing away.
func NewRedactor(key []byte, workspace, home string, texts ...string) *redact.Redactor {
	for _, path := range secretfile.Usual(workspace, home) {
		if content, err := safefile.Head(path, 64<<10); err == nil {
			texts = append(texts, safefile.Text(content))
		}
	}
	r := redact.New(key)
	for _, text := range texts {
		r.Remember(r.Fingerprints(text, credentials(r, text))...)
	}
	return r
}

func credentials(r *redact.Redactor, text string) []event.Finding {
	return append(r.Find(text), secret.FindInCredentials(text)...)
}

// CleanCommand spells a command as for a shell, without its secrets. It takes out any value
// that stands under a secret's name, however plain, as in "--password hunter22".
func CleanCommand(r *redact.Redactor, args []string) string {
	const longest = 4000 // a prompt may be a whole issue
	words := make([]string, len(args))
	for i, arg := range args {
		if name, isFlag := strings.CutPrefix(args[max(i-1, 0)], "-"); isFlag && !strings.HasPrefix(arg, "-") && !strings.Contains(name, "=") &&
			secret.IsVariable(strings.ToUpper(strings.ReplaceAll(strings.TrimPrefix(name, "-"), "-", "_"))) {
			arg = r.Placeholder("credential", arg)
		}
		words[i] = printable.ShellWord(r.Apply(arg, credentials(r, arg))) // before quoting breaks it up
	}
	line := strings.Join(words, " ")
	if line = r.Apply(line, credentials(r, line)); len(line) > longest {
		return strings.ToValidUTF8(line[:longest], "") + "..."
	}
	return line
}

func (rs Runs) redactor(workspace string) (*redact.Redactor, error) {
	key, err := rs.Dirs.Key()
	home, _ := os.UserHomeDir()
	return NewRedactor(key, workspace, home), err
}

// realPaths finds the changed files that redacted paths stand for.
func (rs Runs) realPaths(copies undo.Run, paths []string) ([]string, error) {
	if !slices.ContainsFunc(paths, redact.HasPlaceholder) {
		return paths, nil
	}
	redactor, err := rs.redactor(copies.Workspace)
	if err != nil {
		return nil, err
	}
	changes, err := copies.Changes(nil)
	paths = slices.Clone(paths)
	for _, f := range changes.Files {
		if i := slices.Index(paths, redactor.Text(f.Path())); i >= 0 {
			paths[i] = f.Path()
		}
	}
	return paths, err
}
