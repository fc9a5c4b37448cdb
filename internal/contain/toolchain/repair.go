package toolchain

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/base/safefile"
)

// A repair makes the project usable outside again after a run. If it cannot, it returns advice for the
// user. All that it reads is untrusted.
type repair func(workspace *os.Root) (note string)

func (p *planner) afterRun(r repair) {
	if !p.DryRun && !p.ReadOnly {
		p.plan.repairs = append(p.plan.repairs, r)
	}
}

// Close leaves the project fit for use outside, or returns what the user must do for
// that. It frees the overlays for another run. Call it when the sandbox has ended.
func (p Plan) Close() (notes []string) {
	if workspace, err := os.OpenRoot(p.workspace); err == nil {
		defer workspace.Close()
		for _, repair := range p.repairs {
			if note := repair(workspace); note != "" {
				notes = append(notes, note)
			}
		}
	}
	for _, lock := range p.locks {
		lock.Close()
	}
	return notes
}

// rewrite replaces a regular file of the workspace, if it is there and change alters
// it. It follows no link, as one could lead to a protected file.
func rewrite(workspace *os.Root, name string, change func([]byte) []byte) error {
	const largest = 256 << 20
	info, err := workspace.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > largest || !isFolderIn(workspace, filepath.Dir(name)) {
		return nil
	}
	old, err := safefile.HeadIn(workspace, name, largest)
	if err != nil {
		return err
	}
	text := change(old)
	if bytes.Equal(text, old) {
		return nil
	}
	return replaceFile(workspace, name, text, info.Mode().Perm())
}

func isFolderIn(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	return err == nil && info.IsDir()
}

// warnOfBrokenLinks is for a store that projects link to instead of copying from. A link to a package
// that was fetched in the sandbox is broken outside.
func (p *planner) warnOfBrokenLinks(store, underHome, remedy string) {
	p.afterRun(func(workspace *os.Root) string {
		upper := p.upper(underHome)
		if !slices.ContainsFunc([]string{"links", "v10/links", "v11/links"}, func(dir string) bool { return fileExists(upper, dir) }) {
			return ""
		}
		for _, pattern := range []string{"node_modules/*", "node_modules/@*/*", "node_modules/.bun/*"} {
			names, _ := fs.Glob(workspace.FS(), pattern)
			for _, name := range names {
				path := filepath.Join(p.Workspace, name)
				if target := filepath.Clean(linkTarget(path)); safefile.Within(target, store) && !fileExists(target) {
					return fmt.Sprintf("%s leads to a package that was fetched in the sandbox and kept out of your store: run %q before you use it outside", name, remedy)
				}
			}
		}
		return ""
	})
}
