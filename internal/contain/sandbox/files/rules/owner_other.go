//go:build !unix

package rules

import "os"

func sameOwner(string, os.FileInfo) bool { return false }
