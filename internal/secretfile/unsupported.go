//go:build !linux

package secretfile

import "errors"

// Find needs Linux.
func (c *Catalogue) Find(string) ([]Found, error) { return nil, errors.ErrUnsupported }

// Rewrite needs Linux.
func Rewrite(string, int64, func([]byte) []byte) (bool, error) { return false, errors.ErrUnsupported }
