// Package toolchain makes the user's compilers and package managers work in a sandbox whose HOME is
// private and which cannot read the rest of the real one. It finds the installations, copies the
// settings without their secrets, and shares the build caches in a way that cannot change them. It
// runs no program.
package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// Options describe one run. All paths are absolute.
type Options struct {
	RealHome string
	// Home is private, kept between runs, and written by the agent. Prepare
	// keeps what the agent must not write beside it, in Home + ".layers".
	Home      string
	Temp      string
	Shelf     string // lasts for the run; the sandbox can read it but not write
	Workspace string
	Environ   []string // the user's own environment
	Command   string   // the program to run, as typed
	Overlays  bool     // whether the sandbox can mount overlays
	ReadOnly  bool     // whether the workspace must stay as it is
	DryRun    bool     // plan only, and write nothing
}

// Overlay shows Lower at Target, and at Twin if that is set. It keeps changes in Upper.
type Overlay struct{ Lower, Upper, Work, Target, Twin string }

// Plan is what the sandbox must provide.
type Plan struct {
	ReadOnly, Hidden []string
	Env              []string // NAME=VALUE, each replacing the user's variable of that name
	Overlays         []Overlay
	// Stores hold nothing but packages, which tools hard-link into a project.
	Stores []string
	// Notes say what was left out that the user may miss, and why.
	Notes []string

	workspace string
	repairs   []repair
	locks     []io.Closer
}

type planner struct {
	Options
	plan      Plan
	home      privateHome
	user      userconfig.User
	env       map[string]string
	untrusted []string          // what the agent can write
	resolved  map[string]lookup // see resolve
	installs  []string          // the known installations that exist
	private   []string          // see privateFolders
	mixed     []string          // see mixedFolders
	layer     string            // see claimLayer
	unused    bool              // see ifUsed
	path      string            // PATH inside
	npmPaths  map[string]string // see npmFile
}

// Prepare fills the private home and returns the plan, which the caller must close.
func Prepare(o Options) (Plan, error) {
	for _, dir := range []string{o.RealHome, o.Home, o.Workspace} {
		if !filepath.IsAbs(dir) {
			return Plan{}, fmt.Errorf("%q is not an absolute path", dir)
		}
	}
	p := &planner{Options: o, env: map[string]string{}, resolved: map[string]lookup{}}
	for _, variable := range o.Environ {
		name, value, _ := strings.Cut(variable, "=")
		p.env[name] = value
	}
	var untrusted []string
	for _, dir := range []string{o.Workspace, o.Home, o.Temp} {
		if dir != "" {
			untrusted = append(untrusted, cmp.Or(p.resolve(dir), dir))
		}
	}
	p.RealHome = cmp.Or(p.resolve(o.RealHome), o.RealHome)
	p.Workspace, p.untrusted, p.resolved = untrusted[0], untrusted, map[string]lookup{}
	p.plan.workspace, p.path = p.Workspace, p.env["PATH"]
	p.user = userconfig.User{Home: p.RealHome, Getenv: func(name string) string { return p.env[name] }, Read: p.read}
	p.private = p.privateFolders()
	p.mixed = p.mixedFolders()
	if !o.DryRun {
		if err := p.home.open(o.Home); err != nil {
			return Plan{}, err
		}
		defer p.home.close()
	}
	for _, step := range []func(){p.installations, p.git, p.golang, p.npm, p.javaScript, p.python, p.cargo, p.java, p.loginShell} {
		step()
	}
	if p.home.err != nil {
		p.plan.Close()
		return Plan{}, fmt.Errorf("fill the private home %s: %w", o.Home, p.home.err)
	}
	if p.path != p.env["PATH"] {
		p.setenv("PATH", p.path)
	}
	p.plan.ReadOnly = outermost(p.plan.ReadOnly)
	return p.plan, nil
}

func (p *planner) setenv(name, value string) { p.plan.Env = append(p.plan.Env, name+"="+value) }

// redirect points a variable into the private home, if the user has set it.
func (p *planner) redirect(name, underHome string) {
	if value := p.env[name]; filepath.IsAbs(value) && !safefile.Within(value, p.Workspace) {
		p.setenv(name, filepath.Join(p.Home, underHome))
	}
}

// addOptions adds to a variable that holds options. The user's own are kept, unless they hold a secret.
func (p *planner) addOptions(name, options string) {
	if user := p.env[name]; !p.holdsSecret(user) {
		options = strings.TrimSpace(user + " " + options)
	}
	p.setenv(name, options)
}

// extendPath is appendPath, if the user's equivalent folder is on PATH.
func (p *planner) extendPath(userFolder, underHome string) {
	if slices.Contains(filepath.SplitList(p.env["PATH"]), p.viaHOME(userFolder)) {
		p.appendPath(underHome)
	}
}

// appendPath adds a folder of the private home to PATH. It comes last, so that a
// program installed there cannot shadow a command in a later run.
func (p *planner) appendPath(underHome string) {
	if p.path != "" { // or it would replace the default
		p.path += string(filepath.ListSeparator) + filepath.Join(p.Home, underHome)
	}
}

// loginShell restores PATH where /etc/profile replaces it, as the user's own profile
// would. Codex runs each command in a login shell.
func (p *planner) loginShell() {
	if p.path != "" {
		last := printable.ShellWord(filepath.Join(p.Home, ".local", "bin"))
		p.home.write(".profile", fmt.Sprintf("case :$PATH: in *:%s:*) ;; *) export PATH=%s ;; esac\n", last, printable.ShellWord(p.path)))
	}
}

// writeProgram writes a program for this run into Shelf, and returns its path.
func (p *planner) writeProgram(name, content string) string {
	path := filepath.Join(p.Shelf, name)
	if !p.DryRun {
		p.home.check(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)))
	}
	return path
}

func (p *planner) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.plan.Notes, note) {
		p.plan.Notes = append(p.plan.Notes, note)
	}
}

// expandHome replaces a leading "~/".
func (p *planner) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return p.RealHome + "/" + rest
	}
	return path
}

// absolute returns the folder that a setting names, or "" if that depends on the
// project or lies in it.
func (p *planner) absolute(setting string) string {
	if path := p.expandHome(setting); filepath.IsAbs(path) && !safefile.Within(path, p.Workspace) {
		return filepath.Clean(path)
	}
	return ""
}

// RemoveAll removes dir even if folders in it are read-only or closed, as in
// Go's module cache and an overlay's work folder. It follows no link out of dir.
func RemoveAll(dir string) error {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return safefile.RemoveAll(parent, filepath.Base(dir))
}
