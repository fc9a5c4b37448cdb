package toolchain

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
)

const maxSettings = 1 << 20

type lookup struct {
	real string
	mode fs.FileMode
	next string // where the path points, if it is a link
}

// resolve follows the links in an absolute path. It returns "" if the path is
// missing, or if any step lies where the agent can write: a link planted there
// must not decide what the next run may read.
func (p *planner) resolve(path string) string { return p.lookup(path).real }

func (p *planner) lookup(path string) lookup {
	if !filepath.IsAbs(path) {
		return lookup{}
	}
	trimmed := strings.TrimRight(path, string(filepath.Separator))
	dir, name := filepath.Split(trimmed)
	if name == "" || dir == "" {
		return lookup{real: filepath.Clean(path), mode: fs.ModeDir}
	}
	path = trimmed
	if known, ok := p.resolved[path]; ok {
		return known
	}
	p.resolved[path] = lookup{} // so that a loop of links ends
	parent := p.resolve(dir)
	real := filepath.Join(parent, name)
	if parent == "" || withinAny(real, p.untrusted) {
		return lookup{}
	}
	info, err := os.Lstat(real)
	if err != nil {
		return lookup{}
	}
	found := lookup{real: real, mode: info.Mode()}
	if info.Mode()&fs.ModeSymlink != 0 {
		next := linkTarget(real)
		found = p.lookup(next)
		found.next = next
	}
	p.resolved[path] = found
	return found
}

// linkTarget is where a link points, as an absolute path, or "".
func linkTarget(link string) string {
	target, err := os.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return target
	}
	return filepath.Dir(link) + string(filepath.Separator) + target // Join would drop ".." too early
}

func (p *planner) exists(path ...string) bool { return p.resolve(filepath.Join(path...)) != "" }

// isVacant reports whether nothing is at path, nor could the agent put anything there.
func (p *planner) isVacant(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) && !withinAny(safefile.Resolve(path), p.untrusted)
}

func fileExists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// read returns one of the user's settings files, or nothing.
func (p *planner) read(path string) string {
	real := p.resolve(path)
	if real == "" {
		return ""
	}
	data, _ := safefile.Read(real, maxSettings)
	return safefile.Text(data)
}

// list returns the entries of one of the user's folders.
func (p *planner) list(dir string) []fs.DirEntry {
	found := p.lookup(dir)
	if !found.mode.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(found.real)
	return entries
}

// find looks a program up in PATH, leaving out what the agent can write.
func (p *planner) find(program string) string {
	for _, dir := range filepath.SplitList(p.env["PATH"]) {
		path := filepath.Join(dir, program)
		if isProgram(p.lookup(path).mode) {
			return path
		}
	}
	return ""
}

func isProgram(mode fs.FileMode) bool { return mode.IsRegular() && mode&0o111 != 0 }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return safefile.Within(path, dir) })
}

// outermost sorts paths, and drops those that another covers.
func outermost(paths []string) (kept []string) {
	slices.Sort(paths)
	for _, path := range paths {
		if !withinAny(path, kept) {
			kept = append(kept, path)
		}
	}
	return kept
}
