package trace

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
)

// stdinName stands for standard input in messages and in default ids.
const stdinName = "stdin"

// fileReader yields the contents of one open file.
type fileReader[T any] func(name string, r io.Reader) iter.Seq2[T, error]

// readPaths yields the contents of each path in turn: a file, "-" for stdin, or a
// folder, which stands for the files that list finds in it. A file that is named
// twice is read once. Faults are yielded as by Read.
func readPaths[T any](paths []string, stdin io.Reader, list func(string) ([]string, []error), read fileReader[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		seen := map[string]bool{}
		for _, path := range paths {
			files, faults := list(path)
			for _, err := range faults {
				if !yield(none, err) {
					return
				}
			}
			for _, file := range files {
				key := identity(file)
				if !seen[key] && !read.open(file, stdin, yield) {
					return
				}
				seen[key] = true
			}
		}
	}
}

func (read fileReader[T]) open(path string, stdin io.Reader, yield func(T, error) bool) bool {
	name, r := stdinName, stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			var none T
			return yield(none, pathError(path, err))
		}
		defer f.Close()
		name, r = path, f
	}
	for t, err := range read(name, r) {
		if !yield(t, err) {
			return false
		}
	}
	return true
}

// expand lists the files that path stands for, in lexical order.
func expand(path string) (files []string, faults []error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil // opening it reports the error
	}
	// The separator makes WalkDir enter a folder that is a symbolic link.
	_ = filepath.WalkDir(path+string(filepath.Separator), func(file string, d fs.DirEntry, err error) error {
		if err != nil {
			faults = append(faults, pathError(file, err))
		} else if !d.IsDir() && isJSONLines(file) {
			files = append(files, file)
		}
		return nil
	})
	if len(files)+len(faults) == 0 {
		faults = append(faults, &Error{File: path, Err: errors.New("no .jsonl or .jsonl.gz files in this folder")})
	}
	return files, faults
}

func isJSONLines(name string) bool {
	ext := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))
	return ext == ".jsonl" || ext == ".ndjson"
}

// identity returns the same key for different spellings of a path.
func identity(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "-" {
		return abs
	}
	return path
}

func pathError(path string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return &Error{File: path, Err: err}
}
