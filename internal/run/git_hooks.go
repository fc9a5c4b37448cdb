package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/sandbox"
)

// wrapHooks gives git another folder of hooks if it would not find one of its
// own, since it takes a missing hook for none. There, one that is out of reach fails.
func (p *plan) wrapHooks(spec *sandbox.Spec, c *gitsettings.Config, folder string) ([]gitconfig.Entry, error) {
	where := ""
	if c != p.gitConfig() {
		where = " in " + p.secrets.rel(c.Top)
	}
	dir, needed := filepath.Join(c.Common, "hooks"), false
	if s, ok := c.Get("core.hookspath"); ok {
		dir = gitsettings.From(c.Top, c.ExpandHome(s.Value))
		needed = !p.wasCopied(s) && (strings.HasPrefix(s.Value, "~") || p.gitMisses(spec, s))
	}
	scripts := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		hook := filepath.Join(dir, entry.Name())
		if !isHookName(entry.Name()) || !isExecutable(hook) {
			continue
		}
		switch real := safefile.Resolve(hook); {
		case p.reaches(spec, hook):
			scripts[entry.Name()] = "exec " + printable.ShellWord(hook) + ` "$@"`
		case p.reaches(spec, real):
			scripts[entry.Name()], needed = "exec "+printable.ShellWord(real)+` "$@"`, true
		default:
			p.noteUnreachable("git's "+entry.Name()+" hook"+where+" will fail: it is", real)
			why := "cordon: the " + entry.Name() + " hook is " + real + ", which is out of reach: add it to sandbox.read"
			scripts[entry.Name()], needed = "echo "+printable.ShellWord(why)+" >&2; exit 1", true
		}
	}
	if !needed || len(scripts) == 0 || p.dryRun {
		return nil, nil
	}
	wrappers := filepath.Join(p.shelf, folder)
	err := os.MkdirAll(wrappers, 0o700)
	for name, script := range scripts {
		err = errors.Join(err, os.WriteFile(filepath.Join(wrappers, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return []gitconfig.Entry{{Section: "core", Name: "hookspath", Value: wrappers}}, err
}

func isHookName(name string) bool {
	return !strings.Contains(name, ".") && (strings.HasPrefix(name, "pre-") || strings.HasPrefix(name, "post-") || strings.HasSuffix(name, "-msg") ||
		slices.Contains([]string{"update", "proc-receive", "reference-transaction", "push-to-checkout", "sendemail-validate"}, name))
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
