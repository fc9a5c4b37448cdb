// Package docs has no code. Its test checks the links in the repository's Markdown files.
package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	link        = regexp.MustCompile(`\]\(([^)\s]+)|(?:src|href)="([^"]+)"`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, repository fs.FS, page string) string {
	t.Helper()
	content, err := fs.ReadFile(repository, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(content), "")
}

// anchors returns the names that GitHub gives to the headings of a text.
func anchors(text string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func markdownFiles(t *testing.T, repository fs.FS) (pages []string) {
	t.Helper()
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "dist", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages = append(pages, name)
		}
		return nil
	})
	if err != nil || !slices.Contains(pages, "README.md") {
		t.Fatalf("found the pages %v: %v", pages, err)
	}
	return pages
}

func TestRelativeLinksResolve(t *testing.T) {
	repository := os.DirFS("..")
	for _, page := range markdownFiles(t, repository) {
		text := codeSpan.ReplaceAllString(prose(t, repository, page), "")
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			address := match[1] + match[2]
			if strings.Contains(address, ":") { // an absolute URL
				continue
			}
			file, anchor, _ := strings.Cut(address, "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", page, address, err)
			} else if anchor != "" && !slices.Contains(anchors(prose(t, repository, target)), anchor) {
				t.Errorf("%s links to %s, but %s has no such heading", page, address, target)
			}
		}
	}
}
