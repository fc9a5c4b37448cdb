package undo

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// unfinished is an undo that has begun to change the workspace. It is on disk
// until that undo is complete, or a run begins.
type unfinished struct {
	Target int
	Back   int // the last whole state before it
}

func (s *store) unfinishedFile() string { return filepath.Join(s.dir, "unfinished") }

// unfinished returns zero if the last undo was completed.
func (s *store) unfinished() (u unfinished) {
	if data, err := os.ReadFile(s.unfinishedFile()); err != nil || json.Unmarshal(data, &u) != nil {
		return unfinished{}
	}
	return u
}

func (s *store) setUnfinished(u unfinished) error {
	data, err := json.Marshal(u)
	if err != nil {
		return err
	}
	return s.write(s.unfinishedFile(), data, true)
}

func (s *store) finish() error { return ignoreMissing(os.Remove(s.unfinishedFile())) }

// wayBack returns the point that takes back an undo to target, if the workspace is half undone.
func (u unfinished) wayBack(target int) int {
	if target == u.Back {
		return u.Target
	}
	return u.Back
}
