package safefile

import (
	"os"
	"path/filepath"
	"strings"
)

// Resolve follows the symbolic links in path as far as they lead. Unlike
// filepath.EvalSymlinks, it gives the same answer before and after the file is made.
func Resolve(path string) string {
	const maxLinks = 40
	for len(path) > 1 && os.IsPathSeparator(path[len(path)-1]) && filepath.Dir(path) != path {
		path = path[:len(path)-1] // or Dir and Base would both give the last name
	}
	for range maxLinks {
		dir := filepath.Dir(path)
		if dir == path {
			break
		}
		if real, err := filepath.EvalSymlinks(dir); err == nil {
			dir = real
		} else {
			dir = filepath.Join(Resolve(filepath.Dir(dir)), filepath.Base(dir))
		}
		path = filepath.Join(dir, filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

// Within reports whether path is dir or lies below it, going by the names alone.
// Nothing lies in an empty dir.
func Within(path, dir string) bool {
	if dir == "" {
		return false
	}
	dir = filepath.Clean(dir)
	rest, ok := strings.CutPrefix(filepath.Clean(path), dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}
