package audit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/firewall/redact"
)

const (
	maxFileBytes = 16 << 20
	maxFiles     = 200_000
)

// opener is *os.Root, which refuses every path and link that leaves it, or anywhere.
type opener interface {
	Open(name string) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
}

type anywhere struct{}

func (anywhere) Open(name string) (*os.File, error)    { return os.Open(name) }
func (anywhere) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }
func (anywhere) Readlink(name string) (string, error)  { return os.Readlink(name) }

// tree is the files under audit. Names have slashes, and are relative to the folder
// that was given, or absolute for the user's own agents.
type tree struct {
	opener
	// shownAs is the folder as it was given, and located its absolute path.
	shownAs, located string
	// home is set only for the user's own agents, and given then holds their places.
	home  string
	given map[string]Kind

	names      []string
	unreadable map[string]error
	// linked holds the folders entered through a link, so that a loop ends.
	linked []fs.FileInfo
	// scripts and regular hold the answers of isScript and isFile.
	scripts, regular map[string]bool
}

func newTree(o opener) *tree {
	return &tree{opener: o, unreadable: map[string]error{}, scripts: map[string]bool{}, regular: map[string]bool{}}
}

// errLink is a link that was not followed.
type errLink struct{ target string }

func (e errLink) Error() string { return "a link to " + e.target + ", which was not followed" }

// walk lists the files at or below name. Depth counts from where the walk began.
func (t *tree) walk(name string, depth int) {
	info, err := t.Stat(name)
	target, notLink := t.Readlink(name)
	// Users link their settings and whole skills into place. A link further down is the author's.
	if notLink == nil && (err != nil || t.home != "" && depth > 1 && !isLocalLink(target)) {
		err = errLink{target}
	}
	if err == nil && info.IsDir() {
		if notLink == nil {
			if slices.ContainsFunc(t.linked, func(seen fs.FileInfo) bool { return os.SameFile(seen, info) }) {
				return
			}
			t.linked = append(t.linked, info)
		}
		if err = t.walkFolder(name, depth); err == nil {
			return
		}
	}
	t.names = append(t.names, name)
	if err != nil {
		t.unreadable[name] = err
	}
}

func isLocalLink(target string) bool {
	return !path.IsAbs(target) && !strings.HasPrefix(path.Clean(target), "../../../")
}

func (t *tree) walkFolder(name string, depth int) error {
	dir, err := t.Open(name)
	if err != nil {
		return err
	}
	entries, err := dir.ReadDir(-1)
	dir.Close()
	if len(t.names)+len(entries) > maxFiles {
		return fmt.Errorf("there are more than %d files: scan a smaller folder", maxFiles)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		switch child := path.Join(name, entry.Name()); {
		case entry.Type().IsRegular():
			t.names = append(t.names, child)
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", "site-packages"}, entry.Name()):
			// What a command or an import names in these is still read.
		default:
			t.walk(child, depth+1)
		}
	}
	return err
}

// head returns at most limit bytes of a regular file.
func (t *tree) head(name string, limit int64) ([]byte, error) {
	if info, err := t.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() { // opening a pipe would hang
		return nil, errors.New("this is not a regular file")
	}
	f, err := t.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// read returns a file as UTF-8, with LF at the end of its lines.
func (t *tree) read(name string) (string, error) {
	data, err := t.head(name, maxFileBytes+1)
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	}
	text := strings.ReplaceAll(safefile.Text(data), "\r\n", "\n")
	if strings.Count(text, "\x00") > len(text)/4 {
		return "", errors.New("this looks like UTF-32, or UTF-16 without a byte order mark: save it as UTF-8")
	}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, err
}

func (t *tree) isFile(name string) bool {
	is, known := t.regular[name]
	if !known {
		info, err := t.Stat(name)
		is = err == nil && info.Mode().IsRegular()
		t.regular[name] = is
	}
	return is
}

// show returns a name as the report gives it.
func (t *tree) show(name string) string {
	return redact.Mask(path.Join(t.shownAs, name))
}
