package launch

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/secretfile"
)

// maxImportDepth is as far as the agents follow imports.
const maxImportDepth = 5

// importOrCode matches code too, so that an @ in it is passed over.
var importOrCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`|" + `(?:^|\s)@((?:[^\s\\#]|\\ )+)`)
})

// replaceImports calls replace for the path of each @import in text, and puts in what it returns, if anything.
func replaceImports(text string, replace func(spelling string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range importOrCode().FindAllStringSubmatchIndex(text, -1) {
		if at[2] < 0 {
			continue
		}
		if path := replace(strings.ReplaceAll(text[at[2]:at[3]], `\ `, " ")); path != "" {
			out.WriteString(text[done:at[2]] + path)
			done = at[3]
		}
	}
	return out.String() + text[done:]
}

// An importer copies what the user's instructions import. Copies can be without
// their secrets, and lie in the agent's folder, out of which Gemini CLI imports nothing.
type importer struct {
	*follower
	// within, if set, is the only folder from which the agent imports.
	within string
	copies map[string]string
}

const importsFolder = "imported"

// userInstructions brings the imports of the named files and folders, which were seeded from the agent's folder.
func (f *follower) userInstructions(within string, names ...string) {
	im := importer{f, within, map[string]string{}}
	f.home.remove(f.private, importsFolder)
	for _, seeded := range names {
		for _, file := range documentsAt(filepath.Join(f.dir, seeded)) {
			place := filepath.Join(f.private, strings.TrimPrefix(file, f.dir))
			if _, inWorkspace := f.resolve(file); !inWorkspace {
				im.copies[safefile.Resolve(file)] = place
				im.copy(file, place, 0)
			}
		}
	}
}

// documentsAt returns path if that is a file, or the documents below it.
func documentsAt(path string) (files []string) {
	if isFile(path) {
		return []string{path}
	}
	fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, err error) error {
		if file := filepath.Join(path, name); err == nil && isDocument(file) {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// copy writes file to place, with its imports leading to copies too.
func (im importer) copy(file, place string, depth int) {
	content, err := safefile.Read(file, maxText)
	if err != nil || !utf8.Valid(content) {
		return
	}
	text := replaceImports(string(content), func(spelling string) string {
		n := im.locate(spelling, name{path: filepath.Dir(safefile.Resolve(file)), foreign: im.isForeign(file)})
		if !isFile(n.path) { // the agents differ on where a linked file lies
			n = im.locate(spelling, name{path: filepath.Dir(file), foreign: n.foreign})
		}
		if !isFile(n.path) || depth >= maxImportDepth || im.within != "" && (spelling[0] == '~' || !safefile.Within(safefile.Resolve(n.path), im.within)) {
			return ""
		}
		if real, inWorkspace := im.resolve(n.path); inWorkspace {
			return strings.ReplaceAll(real, " ", `\ `)
		}
		target := im.placeOf(n, depth)
		if target == "" {
			return ""
		}
		relative, _ := filepath.Rel(filepath.Dir(place), target)
		return "./" + strings.ReplaceAll(relative, " ", `\ `)
	})
	if depth == 0 && text == string(content) {
		return
	}
	if !isDocument(file) {
		text = withoutSecrets(text, nil, secret.FindInCredentials)
	}
	im.home.write(place, []byte(im.scrubText(text, place, false)), 0o600)
}

// placeOf returns where the copy of an imported file is, or "" if there may be none.
func (im importer) placeOf(n name, depth int) string {
	real, planted := im.trace(n.path)
	switch {
	case im.copies[real] != "" && !planted:
	case len(im.copies) >= maxNames:
		return ""
	case im.isPrivate(real) || im.isPrivate(n.path) || isSecretFile(real):
		im.leave(n.path, isPrivate)
		return ""
	case planted || n.foreign && !withinAny(real, im.o.Outside.Readable):
		im.leave(n.path, notTheUsers)
		return ""
	default:
		im.copies[real] = filepath.Join(im.private, importsFolder, fmt.Sprint(len(im.copies), "-", filepath.Base(real)))
		im.copy(real, im.copies[real], depth+1)
	}
	return im.copies[real]
}

func isSecretFile(real string) bool {
	return secretfile.IsCredentialName(filepath.Base(real)) || secretfile.IsSecret(real)
}

// projectInstructions lends the named files and folders from each folder above the workspace.
// The agent looks for them there, so they cannot be copies.
func (f *follower) projectInstructions(names ...string) {
	var folders []string
	for dir := f.o.Workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	// A file in a checkout, or outside the home folder, may be a stranger's.
	isOwn := false
	for _, dir := range slices.Backward(folders) {
		isOwn = dir == f.o.RealHome || isOwn && dir != f.o.Workspace && !isCheckout(dir)
		for _, entry := range names {
			path := filepath.Join(dir, entry)
			if safefile.Within(path, f.dir) || dir == f.o.Workspace && isLink(path) {
				continue
			}
			for _, file := range documentsAt(path) {
				n := name{path: file, foreign: !isOwn && !isDocumentOf(dir, file)}
				if f.instructionsInPlace(n, dir, isOwn, 0) && file != path && !isLink(path) {
					f.Listable = append(f.Listable, path)
				}
			}
		}
	}
}

// instructionsInPlace lends an instruction file and its imports. Unless it is the
// user's own, it can import only documents from below top.
func (f *follower) instructionsInPlace(n name, top string, isOwn bool, depth int) (isLent bool) {
	real, inWorkspace := f.resolve(n.path)
	if inWorkspace && depth > 0 {
		f.link(n, real)
		return false
	}
	if !inWorkspace {
		if real, isLent = f.admit(n, func(real string) reason {
			if n.foreign && !isDocument(real) || isSecretFile(real) {
				return isPrivate
			}
			return secretIn(real)
		}); !isLent {
			return false
		}
	}
	content, _ := safefile.Read(real, maxText)
	replaceImports(string(content), func(spelling string) string {
		imported := f.locate(spelling, f.locate("..", n))
		imported.foreign = n.foreign || f.agentMade(real) || !isOwn && !isDocumentOf(top, imported.path)
		if depth < maxImportDepth && isFile(imported.path) {
			f.instructionsInPlace(imported, top, isOwn, depth+1)
		}
		return ""
	})
	return isLent
}

func isDocumentOf(dir, path string) bool {
	real := safefile.Resolve(path)
	return safefile.Within(real, dir) && isDocument(real)
}

func isCheckout(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// checkoutOf returns the top of the git checkout that holds dir, or else dir.
func checkoutOf(dir string) string {
	for top := dir; top != filepath.Dir(top); top = filepath.Dir(top) {
		if isCheckout(top) {
			return top
		}
	}
	return dir
}
