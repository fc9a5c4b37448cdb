// Package gitsettings finds the settings that git would obey in a folder. It
// does not run git, which would obey them, and it trusts none: each setting
// says which files it came through, and the caller judges those.
package gitsettings

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// Scope is where a setting was made. A later scope outranks an earlier one.
type Scope int

const (
	System Scope = iota
	Global
	Repository
	Environment
)

// Setting is one entry of git's configuration.
type Setting struct {
	gitconfig.Entry
	Scope Scope
	// Files is the chain of includes that leads to the entry. The last one holds it.
	Files []string
	// ViaHome says that one of them was included as "~/...", which depends on HOME.
	ViaHome bool
	// Include is set for include.path and includeIf.*.path.
	Include *Include
}

// Include is a file of settings, and when it counts.
type Include struct {
	File string
	// Condition is an includeIf's, rewritten so that it means the same in any file and with any home folder.
	Condition string
	// Applies says whether the condition holds now.
	Applies  bool
	Settings []Setting
}

// Config is the configuration of one folder.
type Config struct {
	// Top is the checkout, GitDir its git folder, and Common what it shares with
	// other worktrees. Without a repository they are where "git init" would put them.
	Top, GitDir, Common string
	// Sources holds an include for each file that git starts from, and the environment's settings.
	Sources []Setting
	// Settings are those that apply now, in git's order.
	Settings []Setting
	// Faults says what could not be read.
	Faults []Fault

	home  string
	env   []string
	files int
}

// Fault is a source of settings that was not read to its end.
type Fault struct {
	Source string
	Scope  Scope
	Err    error
}

const (
	maxFileSize = 1 << 20
	maxFiles    = 200
	maxDepth    = 10 // git's own
)

// Load reads the configuration of dir, for a user with this home folder and environment.
func Load(dir, home string, env []string) *Config {
	c := &Config{home: home, env: env}
	c.findRepository(dir)
	if !isTrue(environ.Get(env, "GIT_CONFIG_NOSYSTEM")) {
		c.addFile(System, c.systemFile())
	}
	if file := environ.Get(env, "GIT_CONFIG_GLOBAL"); file != "" {
		c.addFile(Global, From(dir, file))
	} else {
		c.addFile(Global, c.UserFile("config"))
		c.addFile(Global, filepath.Join(home, ".gitconfig"))
	}
	shared := c.addFile(Repository, filepath.Join(c.Common, "config"))
	if slices.ContainsFunc(shared, func(s Setting) bool { return s.Key() == "extensions.worktreeconfig" && s.IsTrue() }) {
		c.addFile(Repository, filepath.Join(c.GitDir, "config.worktree"))
	}
	entries, err := fromEnvironment(env)
	if err != nil {
		c.Faults = append(c.Faults, Fault{"git's variables", Environment, err})
	}
	c.Sources = append(c.Sources, c.settingsOf(entries, Setting{Scope: Environment})...)
	c.apply(c.Sources, remoteURLs(c.Sources))
	return c
}

// UserFile is the path of one of git's files in the user's configuration folder.
func (c *Config) UserFile(name string) string {
	return filepath.Join(cmp.Or(environ.Get(c.env, "XDG_CONFIG_HOME"), filepath.Join(c.home, ".config")), "git", name)
}

// systemFile looks beside git's installation first, as Homebrew's and conda's builds do.
func (c *Config) systemFile() string {
	if file := environ.Get(c.env, "GIT_CONFIG_SYSTEM"); file != "" {
		return From(c.Top, file)
	}
	for _, dir := range filepath.SplitList(environ.Get(c.env, "PATH")) {
		if filepath.IsAbs(dir) && exists(filepath.Join(dir, "git")) {
			if file := filepath.Join(dir, "..", "etc", "gitconfig"); exists(file) {
				return file
			}
			break
		}
	}
	return "/etc/gitconfig"
}

func (c *Config) findRepository(dir string) {
	c.Top = dir
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			c.Top = dir
			break
		}
	}
	c.GitDir = filepath.Join(c.Top, ".git")
	if target, ok := strings.CutPrefix(readLine(c.GitDir), "gitdir: "); ok {
		c.GitDir = From(c.Top, target)
	}
	c.GitDir = safefile.Resolve(c.GitDir)
	c.Common = safefile.Resolve(From(c.GitDir, readLine(filepath.Join(c.GitDir, "commondir"))))
}

func (c *Config) addFile(scope Scope, file string) []Setting {
	include := &Include{File: file, Settings: c.read(Setting{Scope: scope, Files: []string{file}})}
	c.Sources = append(c.Sources, Setting{Entry: gitconfig.Entry{Section: "include", Name: "path", Value: file}, Scope: scope, Include: include})
	return include.Settings
}

// read returns the settings in origin.File(). Each inherits origin's scope and chain of includes.
func (c *Config) read(origin Setting) []Setting {
	file, scope := origin.File(), origin.Scope
	if c.files++; c.files > maxFiles || len(origin.Files) > maxDepth+1 {
		c.Faults = append(c.Faults, Fault{file, scope, errors.New("too many includes")})
		return nil
	}
	data, err := safefile.Read(file, maxFileSize)
	if file == os.DevNull || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	entries, parseErr := gitconfig.Parse(data)
	if err := cmp.Or(err, parseErr); err != nil {
		c.Faults = append(c.Faults, Fault{file, scope, err})
	}
	return c.settingsOf(entries, origin)
}

func (c *Config) settingsOf(entries []gitconfig.Entry, origin Setting) []Setting {
	settings := make([]Setting, len(entries))
	for i, e := range entries {
		s := origin
		if s.Entry = e; e.Key() == "include.path" || s.HasKey("includeif.*.path") {
			file := From(filepath.Dir(s.File()), c.ExpandHome(e.Value))
			s.Include = &Include{File: file, Condition: c.absolute(e.Subsection, s.File())}
			if filepath.IsAbs(file) && e.Value != "" {
				s.Include.Settings = c.read(Setting{Scope: s.Scope, Files: append(slices.Clip(s.Files), file), ViaHome: s.ViaHome || e.Value[0] == '~'})
			}
		}
		settings[i] = s
	}
	return settings
}

func (c *Config) apply(settings []Setting, remotes []string) {
	for _, s := range settings {
		if s.Include == nil {
			c.Settings = append(c.Settings, s)
		} else if s.Include.Applies = s.Section == "include" || c.holds(s.Include.Condition, remotes); s.Include.Applies {
			c.apply(s.Include.Settings, remotes)
		}
	}
}

// Get returns the last setting with one of the keys, which is the one that git uses.
func (c *Config) Get(keys ...string) (Setting, bool) {
	for _, s := range slices.Backward(c.Settings) {
		if slices.Contains(keys, s.Key()) {
			return s, true
		}
	}
	return Setting{}, false
}

// Aliases returns what each alias stands for, by its name in lower case.
func (c *Config) Aliases() map[string]string {
	aliases := map[string]string{}
	for _, s := range c.Settings {
		if name, ok := strings.CutPrefix(s.Key(), "alias."); ok {
			aliases[strings.ToLower(name)] = s.Value
		}
	}
	return aliases
}

// Enabled reports whether a boolean setting is on.
func (c *Config) Enabled(key string) bool {
	s, _ := c.Get(key)
	return s.IsTrue()
}

// ExpandHome replaces a leading "~/" with the user's home folder.
func (c *Config) ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return c.home + "/" + rest
	}
	return path
}

// File is the file that holds s, or "" for the environment.
func (s Setting) File() string {
	if len(s.Files) == 0 {
		return ""
	}
	return s.Files[len(s.Files)-1]
}

// IsTrue reads s as a boolean.
func (s Setting) IsTrue() bool { return s.Bare || isTrue(s.Value) }

func isTrue(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}

// HasKey reports whether s has one of keys. A key is "section.name", "section.*.name"
// for any subsection or none, or a section alone.
func (s Setting) HasKey(keys ...string) bool {
	for _, key := range keys {
		section, rest, _ := strings.Cut(key, ".")
		name, anywhere := strings.CutPrefix(rest, "*.")
		if section == s.Section && (rest == "" || name == s.Name && (anywhere || s.Subsection == "")) {
			return true
		}
	}
	return false
}

// Format writes entries as a configuration file.
func Format(entries ...gitconfig.Entry) string {
	quote := func(s string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
	}
	var text strings.Builder
	for _, e := range entries {
		if text.WriteString("[" + e.Section); e.Subsection != "" {
			text.WriteString(" " + quote(e.Subsection))
		}
		if text.WriteString("]\n\t" + e.Name); !e.Bare {
			text.WriteString(" = " + quote(e.Value))
		}
		text.WriteString("\n")
	}
	return text.String()
}

// Words splits a command line as git does when it uses no shell.
func Words(line string) (words []string) {
	var word []rune
	var quote rune
	inWord, escaped := false, false
	for _, r := range line + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case quote == 0 && unicode.IsSpace(r):
			if inWord {
				words = append(words, string(word))
			}
			word, inWord = nil, false
			continue
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case r == quote:
			quote = 0
		case r == '\\' && quote != '\'':
			escaped = true
		default:
			word = append(word, r)
		}
		inWord = true
	}
	if inWord { // a quote was left open
		return nil
	}
	return words
}

// From makes path absolute, as seen from dir.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if strings.HasPrefix(path, "../") { // ".." is relative to where a link points
		dir = safefile.Resolve(dir)
	}
	return filepath.Join(dir, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readLine(file string) string {
	data, _ := safefile.Read(file, 8<<10)
	return strings.TrimSpace(string(data))
}
