package record

import (
	"os"
	"slices"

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
		r.Remember(r.Fingerprints(text, append(r.Find(text), secret.FindInCredentials(text)...))...)
	}
	return r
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
