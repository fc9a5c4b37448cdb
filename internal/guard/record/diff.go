package record

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
	"github.com/cordon/cordon/internal/contain/undo"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// FileDiff is how one file changed.
type FileDiff struct {
	File
	// Notes say what Lines cannot: a new mode, or why the content is not shown.
	Notes []string `json:"notes,omitempty"`
	// Lines are the hunks of a unified diff, as [Hunks] makes them, and redacted.
	Lines []string `json:"lines,omitempty"`
}

// Diff returns what r changed, whatever has been edited since; with paths, which start at the
// workspace, only in those. It fails with [undo.ErrRunNotKept] if the copies are gone.
//
// A run that was killed is compared with the start of the next, and one that is going on with the present.
func (rs Runs) Diff(r Run, paths ...string) (diffs []FileDiff, _ error) {
	if r.ReadOnly || r.State == Ended && r.Changed() == 0 && !r.ChangesUnknown {
		return nil, nil // even once the copies are gone
	}
	copies := rs.Copies(r)
	redactor, err := rs.redactor(copies.Workspace)
	if err != nil {
		return nil, err
	}
	if paths, err = rs.realPaths(copies, paths); err != nil {
		return nil, err
	}
	isPicked := func(f undo.File) bool {
		return len(paths) == 0 || slices.ContainsFunc(versions(f), func(v *undo.Version) bool { return liesInAny(v.Path, paths) })
	}
	secrets := r.secrets(copies.Workspace, redactor)
	changes, err := copies.Changes(isPicked)
	for _, f := range changes.Files {
		if isPicked(f) {
			diffs = append(diffs, diffOf(f, secrets))
		}
	}
	return diffs, err
}

func versions(f undo.File) []*undo.Version {
	return slices.DeleteFunc([]*undo.Version{f.Before, f.After}, func(v *undo.Version) bool { return v == nil })
}

func liesInAny(file string, paths []string) bool {
	return slices.ContainsFunc(paths, func(p string) bool {
		p = path.Clean(p)
		return p == "." || strings.HasPrefix(file+"/", p+"/")
	})
}

func diffOf(f undo.File, secrets secrets) FileDiff {
	d := FileDiff{File: fileOf(f, secrets.redactor)}
	note := func(format string, args ...any) { d.Notes = append(d.Notes, fmt.Sprintf(format, args...)) }
	before, after := cmp.Or(f.Before, &undo.Version{}), cmp.Or(f.After, &undo.Version{})
	switch {
	case f.Before != nil && f.After != nil && before.Mode != after.Mode:
		note("mode %v, was %v", after.Mode, before.Mode)
	case after.Mode.Type() == fs.ModeSymlink || before.Mode.Type() == fs.ModeSymlink:
		note("a symbolic link")
	case f.Before == nil && after.Mode&0o111 != 0:
		note("executable")
	}
	var sizes []string
	for _, v := range versions(f) {
		sizes = append(sizes, fmt.Sprint(v.Size))
	}
	size := strings.Join(sizes, " -> ") + " bytes"
	switch missing := cmp.Or(before.Missing, after.Missing); {
	case f.SameContent():
	case slices.ContainsFunc(versions(f), secrets.holds):
		note("not shown: a secret file")
	case missing != "":
		note("not shown: %s; %s", missing, size)
	case bytes.IndexByte(before.Content, 0) >= 0 || bytes.IndexByte(after.Content, 0) >= 0:
		note("binary; %s", size)
	default:
		// Whole files are redacted, since a hunk may start in the middle of a key.
		d.Lines = Hunks([]byte(secrets.redactor.Text(string(before.Content))), []byte(secrets.redactor.Text(string(after.Content))))
		if len(d.Lines) == 0 && before.Size+after.Size == 0 {
			note("empty")
		} else if len(d.Lines) == 0 {
			note("it differs only in what is redacted")
		}
	}
	return d
}

// Hunks returns a unified diff without its header. Each line starts with "@@", "+", "-", a
// space or a backslash, and is escaped so that it cannot paint over another. Tabs stay.
func Hunks(before, after []byte) (lines []string) {
	const header = 3
	all := slices.Collect(bytes.Lines(diff.Diff("", before, "", after)))
	for _, line := range all[min(header, len(all)):] {
		cells := strings.Split(strings.TrimSuffix(string(line), "\n"), "\t")
		for i, cell := range cells {
			cells[i] = printable.Line(cell)
		}
		lines = append(lines, strings.Join(cells, "\t"))
	}
	return lines
}

// secrets tells the files of which nothing is shown.
type secrets struct {
	secretfile.Catalogue
	hidden   []string // in the run, as its record spells them
	redactor *redact.Redactor
}

func (r Run) secrets(workspace string, redactor *redact.Redactor) secrets {
	s := secrets{Catalogue: secretfile.Catalogue{Workspace: workspace, Hide: r.Hide}, redactor: redactor}
	for _, item := range r.Hidden {
		s.hidden = append(s.hidden, item.Path)
	}
	return s
}

// holds ignores sandbox.show: that the agent may read a secret does not make it fit for a screen.
func (s secrets) holds(v *undo.Version) bool {
	file := path.Join(s.Workspace, v.Path)
	for dir := path.Dir(file); len(dir) > len(s.Workspace); dir = path.Dir(dir) {
		if s.KindOf(dir) == secretfile.Chosen {
			return true
		}
	}
	switch kind := s.KindOf(file); {
	case kind > secretfile.Settings, len(s.hidden) > 0 && liesInAny(s.redactor.Text(v.Path), s.hidden):
		return true
	case kind == secretfile.Settings:
		masked, err := toolsecret.Mask(file, v.Content)
		return err != nil || masked.HasSecrets()
	default:
		return kind == secretfile.Suspect && secretfile.IsSecretContent(file, v.Content)
	}
}
