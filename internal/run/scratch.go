package run

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/contain/toolchain"
)

const scratchPrefix = "cordon-"

// SocketBeside returns the firewall's socket if temp is the temp folder of a run,
// and else "". It is for programs that an agent starts with few of its variables.
func SocketBeside(temp string) string {
	scratch := filepath.Dir(temp)
	socket := (&plan{shelf: filepath.Join(scratch, "shelf")}).socket()
	if _, err := os.Lstat(socket); err != nil || !strings.HasPrefix(filepath.Base(scratch), scratchPrefix) {
		return ""
	}
	return socket
}

// scratchNotes is where each run names its scratch folder, in a file that it
// keeps locked. A file that nobody holds is from a run that was killed.
func (p *plan) scratchNotes() string { return filepath.Join(p.Dirs.State, "scratch") }

// noteScratch records this run's folder, and removes those of killed runs.
func (p *plan) noteScratch() (err error) {
	if err := os.MkdirAll(p.scratchNotes(), 0o700); err != nil {
		return err
	}
	notes, _ := os.ReadDir(p.scratchNotes())
	for _, note := range notes {
		removeIfAbandoned(filepath.Join(p.scratchNotes(), note.Name()))
	}
	if p.scratchNote, err = os.CreateTemp(p.scratchNotes(), ""); err != nil {
		return err
	}
	if lock(p.scratchNote) { // else it stays empty, and nothing is swept
		_, err = p.scratchNote.WriteString(p.scratch)
	}
	return err
}

func removeIfAbandoned(note string) {
	// Read first: a note is written only once it is locked.
	scratch, _ := os.ReadFile(note)
	if !strings.HasPrefix(filepath.Base(string(scratch)), scratchPrefix) {
		return
	}
	file, err := os.Open(note)
	if err != nil {
		return
	}
	defer file.Close()
	if lock(file) && toolchain.RemoveAll(string(scratch)) == nil {
		os.Remove(note)
	}
}

func (p *plan) removeScratch() error {
	err := toolchain.RemoveAll(p.scratch)
	if p.scratchNote != nil {
		err = errors.Join(err, os.Remove(p.scratchNote.Name()), p.scratchNote.Close())
	}
	return err
}
