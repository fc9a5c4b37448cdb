package run

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
	"github.com/cordon/cordon/internal/contain/git/gitsettings"
	"github.com/cordon/cordon/internal/contain/sandbox/files"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
)

func isInGitDir(path string) bool { return strings.Contains(path, "/.git/") }

func gitDirsOf(entries []secretfile.Found) (dirs []string) {
	for _, e := range entries {
		if e.Kind == secretfile.GitConfig {
			dirs = append(dirs, filepath.Dir(e.Path))
		}
	}
	return distinct(dirs)
}

func readGitConfig(path string) []gitconfig.Entry {
	content, _ := safefile.Read(path, dotenv.MaxSize)
	entries, _ := gitconfig.Parse(content) // git, too, obeys nothing after an error
	return entries
}

// checkoutOfGitDir returns the folder that a git folder serves, or "" if it is bare.
func checkoutOfGitDir(dir string) string {
	if filepath.Base(dir) == ".git" {
		return filepath.Dir(dir)
	}
	for _, e := range readGitConfig(filepath.Join(dir, "config")) {
		if e.Key() == "core.worktree" {
			return safefile.Resolve(gitsettings.From(dir, e.Value))
		}
	}
	return ""
}

// includedBy returns the files that git's configs among entries include, whatever the condition.
func (s *secretFiles) includedBy(entries []secretfile.Found) (included []secretfile.Found) {
	const most = 200
	for todo := slices.Clone(entries); len(todo) > 0 && len(included) < most; todo = todo[1:] {
		if todo[0].Kind != secretfile.GitConfig {
			continue
		}
		for _, e := range readGitConfig(todo[0].Path) {
			if e.Name != "path" || e.Section != "include" && e.Section != "includeif" {
				continue
			}
			found := secretfile.Found{Path: gitsettings.From(filepath.Dir(todo[0].Path), e.Value), Kind: secretfile.GitConfig}
			if info, err := os.Stat(found.Path); err == nil && info.Mode().IsRegular() && !s.Shows(found.Path) && !slices.Contains(included, found) {
				included, todo = append(included, found), append(todo, found)
			}
		}
	}
	return included
}

// A maskedConfig is a git config, and the file that the command sees in its place.
type maskedConfig struct {
	*hiddenFile
	substitute string
}

// noteCover lets git change f, if that is its config, now that substitute stands in its place.
func (s *secretFiles) noteCover(f *hiddenFile, substitute string) {
	if f.Kind == secretfile.GitConfig && f.settings != nil {
		s.configs.Store(f.Path, &maskedConfig{f, substitute})
	}
}

// maskedConfig is [files.Config.Masked].
func (s *secretFiles) maskedConfig(path string) files.MaskedConfig {
	if c, ok := s.configs.Load(path); ok {
		return c.(*maskedConfig).store
	}
	return nil
}

// store is a [files.MaskedConfig]. Git holds the config's lock meanwhile.
func (f *maskedConfig) store(written []byte, accept func(real []byte) error) error {
	var refusal error
	shown, isStale := written, false
	_, err := secretfile.Rewrite(f.Path, dotenv.MaxSize, func(now []byte) (real []byte) {
		// Another run has changed it, and what git made of the old one would undo that.
		if isStale = !bytes.Equal(now, f.content); isStale {
			var settings *toolsecret.File
			if settings, refusal = toolsecret.MaskGit(f.Path, now); refusal == nil {
				f.settings, f.content, shown = settings, now, settings.Content
			}
			return nil
		}
		if real, refusal = f.settings.Restore(written); refusal == nil {
			refusal = accept(real)
		}
		if refusal != nil {
			return nil
		}
		f.content = real
		return real
	})
	if err != nil {
		return err
	} else if refusal != nil {
		return refusal
	}
	if _, err = secretfile.Rewrite(f.substitute, dotenv.MaxSize, func([]byte) []byte { return append([]byte{}, shown...) }); err == nil && isStale {
		return errors.New("had been changed outside the sandbox: try again")
	}
	return err
}

// restoreSubmoduleLogins puts the real login into the configs of the submodules that the
// command cloned. Git makes their addresses from the one that has the placeholder.
func (p *plan) restoreSubmoduleLogins() (restored, left []string) {
	s := &p.secrets
	for _, f := range s.hidden {
		if f.Kind != secretfile.GitConfig || f.settings == nil || p.Profile.ReadOnly {
			continue
		}
		configs, _ := s.Find(filepath.Join(filepath.Dir(f.Path), "modules"))
		for _, c := range configs {
			content, _ := safefile.ReadNoLink(c.Path, dotenv.MaxSize)
			isFromF := func(placeholder string) bool { return slices.Contains(f.settings.Placeholders(), placeholder) }
			if c.Kind != secretfile.GitConfig || !slices.ContainsFunc(dotenv.FindPlaceholders(content), isFromF) {
				continue
			}
			changed := false
			if !p.anotherRunReaches(c.Path) {
				changed, _ = secretfile.Rewrite(c.Path, dotenv.MaxSize, func(content []byte) []byte {
					real, _ := f.settings.Restore(content) // if it is refused, the file is named as left
					return real
				})
			}
			if changed {
				restored = append(restored, c.Path)
			} else {
				left = append(left, c.Path)
			}
		}
	}
	return restored, left
}
