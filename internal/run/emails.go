package run

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
)

const emailNote = "emails"

// usersEmails returns the addresses under which the user commits. A command could
// name a teammate's in the repository's settings, so those count only as they were
// before any command ran there.
func (p *plan) usersEmails() []string {
	emails := []string{p.getenv("GIT_AUTHOR_EMAIL"), p.getenv("GIT_COMMITTER_EMAIL"), p.getenv("EMAIL")}
	var changeable []string
	for _, s := range p.gitConfig().Settings {
		switch {
		case !slices.Contains([]string{"user.email", "author.email", "committer.email"}, s.Key()):
		case s.Scope == gitsettings.Repository || p.mayBeChanged(s.Files...):
			changeable = append(changeable, s.Value)
		default:
			emails = append(emails, s.Value)
		}
	}
	pinned, err := p.pinnedEmails(changeable)
	if err != nil {
		p.noteOnce("the repository's own user.email does not count for pushes: %v", err)
	}
	return slices.Concat(emails, pinned, p.settings.Emails)
}

// pinnedEmails returns what was current when a run first saw this repository. Each tree that
// a run could write has a note too, and a repository that turns up in one, or for one, has no address.
func (p *plan) pinnedEmails(current []string) ([]string, error) {
	common := p.gitConfig().Common
	pinned, found, err := p.emailNoteAbove(common)
	if found != common {
		pinned = nil
		if _, used, _ := p.emailNoteAbove(p.Workspace); found == "" && used == "" {
			pinned = current
		}
		err = errors.Join(err, p.noteEmails(common, pinned))
	}
	for _, tree := range append([]string{p.Workspace}, p.settings.Write...) {
		if _, found, _ := p.emailNoteAbove(tree); found == "" {
			err = errors.Join(err, p.noteEmails(tree, nil))
		}
	}
	return pinned, err
}

// emailNoteAbove reads the note of dir, or of the nearest folder above it that has one.
func (p *plan) emailNoteAbove(dir string) (emails []string, found string, _ error) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if note, err := safefile.Read(p.Dirs.NoteFile(emailNote, dir), 1<<20); !errors.Is(err, fs.ErrNotExist) {
			return strings.Fields(string(note)), dir, err
		}
	}
	return nil, "", nil
}

func (p *plan) noteEmails(dir string, emails []string) error {
	return safefile.Replace(p.Dirs.NoteFile(emailNote, dir), []byte(strings.Join(emails, "\n")))
}
