package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

const receiptKind = "install"

// Receipt records that Cordon's hooks are in an agent's settings file, and how
// to take them out without a trace. It holds none of the user's settings, which
// can contain keys.
type Receipt struct {
	Path string `json:"path"`
	// Hooks holds the entry that was added for each event.
	Hooks map[string]json.RawMessage `json:"hooks"`
	// Created lists the file and its folders, innermost first, if install made them.
	Created []string `json:"created,omitempty"`
	// Empty holds the blank space in what was empty before, by JSON pointer.
	Empty map[string]string `json:"empty,omitempty"`
	// Blank is the whole file, if it held no JSON at all.
	Blank *string `json:"blank,omitempty"`
}

// Receipt returns the receipt for a settings file. One that is missing or
// damaged has no Path.
func (d Dirs) Receipt(settings string) Receipt { return readReceipt(d.NoteFile(receiptKind, settings)) }

func readReceipt(path string) (r Receipt) {
	if data, err := safefile.Read(path, 1<<20); err != nil || json.Unmarshal(data, &r) != nil {
		return Receipt{}
	}
	return r
}

// SaveReceipt stores r under its Path.
func (d Dirs) SaveReceipt(r Receipt) error {
	data, err := json.Marshal(r)
	if err := errors.Join(err, d.MakeState()); err != nil {
		return err
	}
	return safefile.Replace(d.NoteFile(receiptKind, r.Path), data)
}

// RemoveReceipt forgets a settings file.
func (d Dirs) RemoveReceipt(settings string) error {
	if err := os.Remove(d.NoteFile(receiptKind, settings)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// InstalledIn lists the settings files that have a receipt.
func (d Dirs) InstalledIn() (paths []string) {
	entries, _ := os.ReadDir(d.State)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), receiptKind+"-") {
			continue
		}
		if r := readReceipt(filepath.Join(d.State, entry.Name())); r.Path != "" {
			paths = append(paths, r.Path)
		}
	}
	return paths
}
