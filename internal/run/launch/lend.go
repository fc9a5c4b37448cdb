package launch

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

const (
	maxNames = 1000
	maxText  = 4 << 20
)

// bring lends a program, with what it needs to run, or a document. Anything else stays outside.
func (f *follower) bring(n name) {
	isCode := isProgram(n.path)
	real, isLent := f.admit(n, func(real string) reason {
		if !isCode && !isDocument(real) {
			return isData
		}
		return secretIn(real)
	})
	if isLent && isCode && !n.foreign {
		f.bringNeeds(n, real)
	}
}

// admit lends n, unless a rule or check gives a reason not to. It returns n's real
// path, and whether the command can read it. Asked again, it returns false.
func (f *follower) admit(n name, check func(real string) reason) (real string, isLent bool) {
	if _, err := os.Stat(n.path); err != nil || isSystem(n.path) || f.seen[n] || len(f.seen) >= maxNames {
		return "", false
	}
	f.seen[n] = true
	if real, inWorkspace := f.resolve(n.path); inWorkspace || real == f.o.Workspace {
		f.link(n, real) // for the sandbox to follow, with the agent's rights
		return "", false
	}
	real, planted := f.trace(n.path)
	if n.place != "" && f.home.isFilled(n.place) {
		return real, !planted
	}
	var why reason
	switch {
	case planted:
		why = notTheUsers
	case withinAny(real, f.o.Outside.Readable), withinAny(real, f.ReadOnly):
	case f.isPrivate(real), f.isPrivate(n.path):
		why = isPrivate
	default:
		why = check(real)
		if why == "" && n.foreign {
			why = notTheUsers
		}
	}
	if why != "" {
		if !n.foreign || why == notTheUsers && !planted { // a stranger must not get Cordon to suggest lending data
			f.leave(n.path, why)
		}
		return "", false
	}
	if !isFolder(real) || withinAny(real, f.o.Outside.Readable) {
		f.ReadOnly = append(f.ReadOnly, n.path)
	}
	f.link(n, real)
	return real, true
}

// link makes n lead to real inside too.
func (f *follower) link(n name, real string) {
	if rest, ok := strings.CutPrefix(n.path, f.dir+"/"); ok && n.place == "" {
		n.place = filepath.Join(f.private, rest) // a variable that names the agent's folder is changed inside
	}
	if n.place != "" && n.place != "." {
		f.links[n.place] = real
	}
}

// trace follows the links in path, unless it meets one that an agent could have made.
func (f *follower) trace(path string) (real string, planted bool) {
	return followLinks(path, func(step string) bool { return isLink(step) && f.agentMade(step) })
}

func (f *follower) agentMade(path string) bool {
	return safefile.Within(path, f.o.Workspace) || safefile.Within(path, f.o.Home) || f.o.Outside.AgentMade != nil && f.o.Outside.AgentMade(path)
}

// isPrivate reports whether path is, holds or lies in what is never lent.
func (f *follower) isPrivate(path string) bool {
	closed := slices.Concat(f.o.Outside.Own, secretfile.OfSystem, []string{f.o.Home, "/proc", "/sys", "/dev"})
	for _, name := range slices.Concat(secretfile.Anywhere, secretfile.AtHome, secretfile.BesideProgramsAtHome) {
		closed = append(closed, filepath.Join(f.o.RealHome, name))
	}
	mixed := []string{f.o.Workspace, f.dir, filepath.Join(f.o.RealHome, ".local", "share")}
	for i, other := range append(closed, mixed...) {
		for _, other := range []string{other, safefile.Resolve(other)} {
			if safefile.Within(other, path) || i < len(closed) && safefile.Within(path, other) {
				return true
			}
		}
	}
	return slices.ContainsFunc(secretfile.Anywhere, func(name string) bool { return strings.Contains(path+"/", "/"+name+"/") })
}

// secretIn is the check for a file that is shown as it is.
func secretIn(real string) reason {
	if secretfile.IsCredentialName(filepath.Base(real)) {
		return isPrivate
	}
	if isBinary(real) {
		return ""
	}
	content, err := safefile.Read(real, maxFile)
	find := secret.Find
	if isShell(real) && !bytes.HasPrefix(content, []byte("#!")) { // one that is sourced, for its variables
		find = secret.FindInCredentials
	}
	// Other people's packages are full of examples.
	if err != nil || !strings.Contains(real, "/node_modules/") && len(find(string(content))) > 0 {
		return hasSecret
	}
	return ""
}

// bringNeeds lends the installation that a program is part of, or else the helpers that it names.
func (f *follower) bringNeeds(n name, real string) {
	if f.agentMade(real) { // and so could be all that says what it needs
		if root := f.packageOf(real); root != "" {
			f.bringFolder(name{path: root, foreign: true})
		}
		return
	}
	for _, program := range []name{n, {path: real}} {
		if venv := f.locate("../..", program); isFile(filepath.Join(venv.path, "pyvenv.cfg")) {
			f.bringEnvironment(venv)
			return
		}
	}
	if before, _, ok := strings.Cut(real, "/node_modules/"); ok {
		f.bringFolder(name{path: before + "/node_modules"})
	} else if root := f.packageOf(real); root != "" {
		f.bringFolder(name{path: root})
	} else if script, err := safefile.Head(real, maxText); err == nil && !isBinary(real) {
		f.helpers(string(script), f.locate("..", n), name{path: filepath.Dir(real)})
		if filepath.Ext(real) == ".py" && !f.isPrivate(filepath.Dir(real)) {
			f.Listable = append(f.Listable, filepath.Dir(real)) // or Python finds no module there
		}
	}
}

// bringEnvironment lends a virtual environment, its Python, and the package that it was made for.
func (f *follower) bringEnvironment(venv name) {
	if !f.bringFolder(venv) {
		return
	}
	python := filepath.Join(venv.path, "bin", "python")
	if real, planted := f.trace(python); !planted && !isSystem(real) {
		f.bring(name{path: python})
		f.bringFolder(name{path: filepath.Join(real, "..", "..", "lib")})
	}
	if project := f.locate("..", venv); isPackage(project.path) {
		f.bringFolder(project)
	}
}

// packageOf returns the folder of the JavaScript or Python package that a script belongs to, or "".
func (f *follower) packageOf(script string) string {
	manifest := "package.json"
	switch filepath.Ext(script) {
	case ".js", ".mjs", ".cjs", ".ts", ".mts":
	case ".py":
		manifest = "pyproject.toml"
	default:
		return ""
	}
	const deepest = 3
	for dir, depth := filepath.Dir(script), 0; depth < deepest && !f.isPrivate(dir); dir, depth = filepath.Dir(dir), depth+1 {
		if isFile(filepath.Join(dir, manifest)) {
			return dir
		}
	}
	return ""
}

// codeDotfiles are the only names with a leading dot that are lent with their folder.
var codeDotfiles = []string{".venv", ".python-version", ".bin", ".pnpm", ".claude-plugin", ".codex-plugin", ".mcp.json", ".lsp.json"}

// bringFolder lends a folder of code, without its secret files and dotfiles. It is lent
// entry by entry, so that a secret saved at its top during the run does not show either.
func (f *follower) bringFolder(n name) (isLent bool) {
	var secrets []string
	root, isLent := f.admit(n, func(real string) reason {
		var err error
		if secrets, err = secretsBelow(real); err != nil {
			return isPrivate
		}
		return ""
	})
	if !isLent || withinAny(root, f.o.Outside.Readable) || withinAny(root, f.ReadOnly) || f.home.isFilled(n.place) {
		return isLent
	}
	secrets = slices.DeleteFunc(secrets, func(path string) bool { return withinAny(path, f.o.Outside.Readable) })
	for _, path := range secrets {
		f.leave(path, hasSecret)
	}
	f.Hidden, f.Listable = append(f.Hidden, secrets...), append(f.Listable, root)
	if filepath.Base(root) == "node_modules" { // which has too many entries
		f.ReadOnly = append(f.ReadOnly, n.path)
		return true
	}
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		path := filepath.Join(n.path, entry.Name())
		real, planted := f.trace(path)
		rest, isInside := strings.CutPrefix(real, root+"/")
		top, _, _ := strings.Cut(rest, "/")
		if isInside && !planted && !withinAny(real, secrets) && (top[0] != '.' || slices.Contains(codeDotfiles, top)) {
			f.ReadOnly = append(f.ReadOnly, path)
		}
	}
	if venv := f.locate(".venv", n); !f.agentMade(venv.path) {
		f.bringEnvironment(venv)
	}
	return true
}

// secretsBelow lists the files in a folder that hold a secret.
func secretsBelow(root string) (paths []string, _ error) {
	if secretfile.IsSkipped(filepath.Base(root)) {
		return nil, nil
	}
	found, err := (&secretfile.Catalogue{Workspace: root}).Find(root)
	for _, file := range found {
		real := safefile.Resolve(file.Path)
		if file.Kind == secretfile.Settings || file.Kind == secretfile.GitConfig {
			if content, err := safefile.Read(real, maxText); err == nil && len(secret.FindInCredentials(string(content))) == 0 {
				continue
			}
		}
		if safefile.Within(real, root) {
			paths = append(paths, real)
		}
	}
	return paths, err
}

// isSystem reports whether the sandbox has its own answer for a path.
func isSystem(path string) bool {
	return path == "/" || path == "/tmp" || withinAny(path, append(sandbox.SystemPaths(), "/dev", "/proc", "/sys"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func isPackage(dir string) bool {
	return dir != "" && (isFile(filepath.Join(dir, "package.json")) || isFile(filepath.Join(dir, "pyproject.toml")))
}

func hasEnding(path string, endings ...string) bool {
	return slices.Contains(endings, filepath.Ext(path))
}

func isDocument(path string) bool { return hasEnding(path, ".md", ".mdc", ".markdown") && isFile(path) }

func isShell(path string) bool { return hasEnding(path, ".sh", ".bash", ".zsh", ".fish") }

func isBinary(path string) bool {
	head, _ := safefile.Head(path, 4)
	return string(head) == "\x7fELF" || string(head) == "PK\x03\x04" && hasEnding(path, ".jar", ".pyz")
}

// isProgram does not go by the mode, which on some file systems marks every file.
func isProgram(path string) bool {
	head, err := safefile.Head(path, 2)
	return err == nil && (string(head) == "#!" || isShell(path) || isBinary(path) ||
		hasEnding(path, ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".lua", ".jq", ".awk"))
}
