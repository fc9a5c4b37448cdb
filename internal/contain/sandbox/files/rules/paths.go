package rules

import (
	"errors"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon/cordon/internal/base/safefile"
)

// maxContent bounds the files whose content is checked.
const maxContent = 1 << 20

func withinAny(p string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return safefile.Within(p, tree) })
}

// upward yields p and the folders above it, except "/".
func upward(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(p) > 1 && yield(p) {
			p = p[:max(0, strings.LastIndexByte(p, '/'))]
		}
	}
}

// absFrom makes p absolute, without cleaning it: ".." may follow a symbolic link.
func absFrom(dir, p string) string {
	if path.IsAbs(p) {
		return p
	}
	return dir + "/" + p
}

// trace resolves the symbolic links in p, which need not exist. It also returns
// the links and the other names that it passed, the last included.
func trace(p string) (end string, links, passed []string) {
	const maxLinks = 40
	end = "/"
	for todo := strings.Split(p, "/"); len(todo) > 0; {
		next := path.Join(end, todo[0])
		todo = todo[1:]
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			end, passed = next, append(passed, next)
			continue
		}
		links = append(links, next)
		todo = append(strings.Split(target, "/"), todo...)
		if path.IsAbs(target) {
			end = "/"
		}
	}
	return end, links, passed
}

func resolved(p string) string {
	end, _, _ := trace(p)
	return end
}

func exists(p string) bool {
	_, err := os.Lstat(p)
	return err == nil
}

func isDir(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}

// readFile reads a small regular file, and does not hang on a FIFO in its place.
func readFile(p string) ([]byte, error) {
	if info, err := os.Stat(p); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	f, err := os.OpenFile(p, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return safefile.ReadAll(f, maxContent)
}

// readLine returns the text of a one-line file, or "".
func readLine(p string) string {
	data, _ := readFile(p)
	return line(data)
}

func line(data []byte) string { return strings.TrimRight(string(data), "\r\n") }
