//go:build !linux

package secretfile

import (
	"errors"
	"io/fs"
)

// Find needs Linux.
func (c *Catalogue) Find(string) ([]Found, error) { return nil, errors.ErrUnsupported }

// FindNames needs Linux.
func FindNames(string, []fs.FileInfo) ([]Found, error) { return nil, errors.ErrUnsupported }

// Rewrite needs Linux.
func Rewrite(string, int64, func([]byte) []byte) (bool, error) { return false, errors.ErrUnsupported }
