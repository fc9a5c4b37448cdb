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
	firstSeen, err := p.firstSeenEmails(changeable)
	if err != nil {
		p.noteOnce("the repository's own user.email does not count for pushes: %v", err)
	}
	return slices.Concat(emails, firstSeen, p.settings.Emails)
}

// firstSeenEmails returns the addresses that this repository had when a run first saw it. Every folder
// that a run could write is noted too: a repository that appears in one later may be an agent's, and gets none.
func (p *plan) firstSeenEmails(current []string) ([]string, error) {
	common := p.gitConfig().Common
	firstSeen, found, err := p.emailNoteAbove(common)
	if found != common {
		firstSeen = nil
		if _, used, _ := p.emailNoteAbove(p.Workspace); found == "" && used == "" {
			firstSeen = current
		}
		err = errors.Join(err, p.noteEmails(common, firstSeen))
	}
	for _, tree := range append([]string{p.Workspace}, p.settings.Write...) {
		if _, found, _ := p.emailNoteAbove(tree); found == "" {
			err = errors.Join(err, p.noteEmails(tree, nil))
		}
	}
	return firstSeen, err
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
