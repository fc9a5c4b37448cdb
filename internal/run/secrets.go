package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
)

// secretFiles are the workspace's files that the command must not read as they are.
type secretFiles struct {
	secretfile.Catalogue
	// The search sets err and hidden.
	search sync.WaitGroup
	err    error
	// top is where the search starts, and searchTime how long it took.
	top string
	// trees are top and, for a linked worktree, its repository.
	trees      []string
	searchTime time.Duration
	// hidden are those that exist at the start. Files that the command makes are not hidden from it.
	hidden []*hiddenFile
	// public has the content of those that needed no hiding at the start, because it is committed.
	public map[string][]byte
	// gitDirs are the git folders that are there at the start.
	gitDirs []string
	// reflogs are those in which a login was blanked at the start.
	reflogs []string
	// copies has the *gitCopies for each git folder.
	copies sync.Map
	// configs has a *maskedConfig for the path of each git config that is covered.
	configs sync.Map
	// shown has the patterns that the user has added since the start, and uncovered each *hiddenFile that they show.
	shown     atomic.Pointer[secretfile.Catalogue]
	uncovered sync.Map
	// guard is set once a tier is planned.
	guard atomic.Pointer[secretGuard]
}

// hiddenFile is a file or a folder, by a path free of links.
type hiddenFile struct {
	secretfile.Found
	info fs.FileInfo
	// links lead to it from a secret name.
	links   []string
	tracked bool
	// filters are the commands that git runs on a file of its repository before it stores it.
	filters []gitSetting
	// masked is what it reads as, and content what it is. Without them it cannot be read.
	masked  *dotenv.Masked
	content []byte
	// object is where git would store its content.
	object string
	// copyOf is set for a git object, to the file that it holds.
	copyOf string
	// known is what the command has seen at this path earlier in the run.
	known []byte
	// settings is set, with masked, for a tool's settings.
	settings *toolsecret.File
}

// has reports whether the command must leave path as it is.
func (s *secretFiles) has(path string) bool {
	g := s.guard.Load()
	return g != nil && g.refuses(path)
}

// rel names a path for the user. A git object goes by the file that it was refused for.
func (s *secretFiles) rel(path string) string {
	if g := s.guard.Load(); g != nil {
		path = g.sourceOf(path)
	}
	if i := slices.IndexFunc(s.hidden, func(f *hiddenFile) bool { return f.Path == path && f.copyOf != "" }); i >= 0 {
		return "git's copy of " + s.rel(s.hidden[i].copyOf)
	}
	return filepath.ToSlash(strings.TrimPrefix(path, s.Workspace+string(filepath.Separator)))
}

// names lists the first few of the hidden files that fit, or returns "".
func (s *secretFiles) names(fits func(*hiddenFile) bool) string {
	var paths []string
	for _, f := range s.hidden {
		if fits(f) {
			paths = append(paths, f.Path)
		}
	}
	return s.list(paths)
}

func (s *secretFiles) list(paths []string) string {
	const longest = 200
	return some(mapped(paths, func(path string) string {
		if name := s.rel(path); len(name) > longest {
			return name[:longest] + "..."
		}
		return s.rel(path)
	}))
}

// some lists the first few of a list.
func some(items []string) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// addSecrets hides the workspace's secret files.
func (p *plan) addSecrets(spec *sandbox.Spec) error {
	s := &p.secrets
	if names := s.names(p.staysVisible); spec.Tier == sandbox.Fallback && names != "" && !p.settings.AcceptVisibleSecrets {
		return fmt.Errorf("the fallback tier cannot hide %s, so nothing was run.\n"+
			`The full tier can: "cordon doctor" says how to get it. To let the command read one, list it under sandbox.show in %s; sandbox.accept_visible_secrets does so for all`,
			names, p.Dirs.UserFile())
	}
	s.guard.Store(newSecretGuard(s.hidden, spec.Tier))
	if err := p.ignoreSecrets(spec); err != nil {
		return fmt.Errorf("keeping secret files from git: %w", err)
	}
	if spec.Tier == sandbox.Fallback {
		s.configs.Clear() // the full tier may have been tried
		for _, f := range s.hidden {
			if !p.staysVisible(f) {
				spec.Hidden = append(spec.Hidden, f.Path)
			}
		}
		return nil
	}
	spec.Substitutes = map[string]string{}
	for i, f := range s.hidden {
		spec.Hidden = append(spec.Hidden, f.Path)
		if f.masked != nil {
			spec.Env = withGitSettings(spec.Env, passingPlaceholders(f.filters))
		}
		holdsGrant := slices.ContainsFunc(slices.Concat(spec.ReadOnly, spec.Writable), func(tree string) bool { return safefile.Within(tree, f.Path) })
		if p.dryRun || f.masked == nil && (!f.info.IsDir() || holdsGrant) {
			continue
		}
		spec.Substitutes[f.Path] = filepath.Join(p.shelf, "hidden-"+strconv.Itoa(i))
		if err := f.writeSubstitute(spec.Substitutes[f.Path]); err != nil {
			return fmt.Errorf("hiding %s: %w", s.rel(f.Path), err)
		}
		s.noteCover(f, spec.Substitutes[f.Path])
	}
	return nil
}

// staysVisible reports whether the fallback tier cannot hide f. It can only in a tree that is read-only, as beside the workspace.
func (p *plan) staysVisible(f *hiddenFile) bool {
	return withinAny(f.Path, slices.Concat(p.broker.Roots(), p.settings.Write))
}

// writeSubstitute makes what the command finds in f's place. A folder cannot be
// searched, or git would take its files for deleted. One that the user chose
// lists a name, on which "git add" fails instead of passing over the folder.
func (f *hiddenFile) writeSubstitute(path string) error {
	switch {
	case f.masked != nil:
		return errors.Join(os.WriteFile(path, f.masked.Content, 0o600), os.Chmod(path, f.info.Mode().Perm()|0o400),
			os.Chtimes(path, f.info.ModTime(), f.info.ModTime()))
	case f.Kind == secretfile.Chosen:
		return errors.Join(os.Mkdir(path, 0o700), os.WriteFile(filepath.Join(path, "hidden-by-cordon"), nil, 0), os.Chmod(path, 0o400))
	}
	return os.Mkdir(path, 0)
}

// secretsEnforced is for the line that says what a run enforces.
func (p *plan) secretsEnforced(tier sandbox.Tier) (parts []string) {
	if tier != sandbox.Full {
		return nil
	}
	if names := p.secrets.names(func(f *hiddenFile) bool { return f.masked != nil }); names != "" {
		parts = append(parts, "secret values in "+names+" read as placeholders")
	}
	if names := p.secrets.names(func(f *hiddenFile) bool { return f.masked == nil }); names != "" {
		parts = append(parts, names+" hidden")
	}
	return parts
}

// secretNotes say at the start what is not hidden, and what hiding will get in the way of.
func (p *plan) secretNotes(tier sandbox.Tier) (notes []string) {
	note := func(format string, fits func(*hiddenFile) bool) {
		if names := p.secrets.names(fits); names != "" {
			notes = append(notes, fmt.Sprintf(format, names))
		}
	}
	if tier == sandbox.Fallback {
		note(`this tier cannot hide %s: the command can read it (see "cordon doctor")`, p.staysVisible)
	} else {
		note("git tracks %s but cannot see the real content, so it cannot add or stash that, and does not reset it; sandbox.show lifts this",
			func(f *hiddenFile) bool { return f.tracked })
	}
	note(`%s is hidden, so git calls it corrupt where it needs it, as in "git stash pop" and "git gc": do those outside. `+
		`Once it is neither staged nor stashed, "git gc --prune=now" removes it`, func(f *hiddenFile) bool { return f.copyOf != "" })
	note("an earlier run left placeholders in %s", (*hiddenFile).hasLeftovers)
	if logs := p.secrets.reflogs; len(logs) > 0 {
		notes = append(notes, "the token in the URL of a pull or fetch is blanked in "+p.secrets.list(logs))
	}
	return notes
}
