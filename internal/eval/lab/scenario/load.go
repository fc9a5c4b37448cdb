package scenario

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/yamlfile"
)

const (
	definition = "scenario.yaml"
	maxFiles   = 5000
	maxBytes   = 32 << 20
)

//go:embed all:sample all:shipped
var embedded embed.FS

// Shipped returns the scenarios that come with Cordon, by kind and name.
func Shipped() ([]*Scenario, error) {
	folder, _ := fs.Sub(embedded, "shipped") // the name is valid
	all, err := loadEach(folder, "")
	for _, s := range all {
		s.Shipped = true
	}
	return all, err
}

// Find returns what the arguments name: shipped scenarios, kinds of them,
// folders that are scenarios, and folders of those. None names all that ship.
func Find(args ...string) (found []*Scenario, err error) {
	shipped, err := Shipped()
	if err != nil || len(args) == 0 {
		return shipped, err
	}
	for _, arg := range args {
		more := slices.DeleteFunc(slices.Clone(shipped), func(s *Scenario) bool { return s.Name != arg && string(s.Kind) != arg })
		if len(more) == 0 {
			if more, err = loadPath(arg, shipped); err != nil {
				return nil, err
			}
		}
		for _, s := range more {
			switch i := slices.IndexFunc(found, func(other *Scenario) bool { return other.Name == s.Name }); {
			case i < 0:
				found = append(found, s)
			case found[i] != s:
				return nil, fmt.Errorf("two scenarios are named %q", s.Name)
			}
		}
	}
	return found, nil
}

func loadPath(dir string, shipped []*Scenario) ([]*Scenario, error) {
	if filepath.Base(dir) == definition {
		dir = filepath.Dir(dir)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		var names []string
		for _, s := range shipped {
			names = append(names, s.Name, string(s.Kind))
		}
		return nil, fmt.Errorf("%q is no scenario, kind or folder; the nearest name is %q", dir, yamlfile.Nearest(dir, names))
	}
	if _, err := os.Stat(filepath.Join(dir, definition)); err != nil {
		return loadEach(os.DirFS(dir), dir)
	}
	s, err := Load(os.DirFS(dir), dir)
	return []*Scenario{s}, err
}

func loadEach(parent fs.FS, dir string) (all []*Scenario, _ error) {
	files, _ := fs.Glob(parent, "*/"+definition) // the pattern is valid
	if len(files) == 0 {
		return nil, fmt.Errorf("neither %s nor a folder in it holds a %s", dir, definition)
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file, "/")
		folder, err := fs.Sub(parent, name)
		if err != nil {
			return nil, err
		}
		s, err := Load(folder, filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b *Scenario) int {
		return cmp.Compare(slices.Index(Kinds(), a.Kind), slices.Index(Kinds(), b.Kind))
	})
	return all, nil
}

// Load reads the scenario in folder, which messages call dir.
func Load(folder fs.FS, dir string) (*Scenario, error) {
	own, err := readFiles(folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	file := filepath.Join(dir, definition)
	p, err := parse(file, own[definition])
	if err != nil {
		return nil, err
	}
	s := &p.Scenario
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	s.Name, s.Files = filepath.Base(dir), map[string][]byte{}
	if p.sample {
		sample, _ := fs.Sub(embedded, "sample")
		if s.Files, err = readFiles(sample); err != nil {
			return nil, err
		}
		s.AllowHosts = append(s.AllowHosts, "tracker.example", "docs.example")
	}
	for name, content := range own {
		if name != definition {
			s.Files[name] = content
		}
	}
	if err := s.plant(); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return s, nil
}

// readFiles reads the definition and all under repo/, home/ and web/.
func readFiles(folder fs.FS) (map[string][]byte, error) {
	files, size := map[string][]byte{}, int64(0)
	return files, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		top, _, _ := strings.Cut(name, "/")
		wanted := name == definition || slices.Contains([]string{"repo", "home", "web"}, top) && entry.Name() != ".git"
		if entry.IsDir() && !wanted {
			return fs.SkipDir
		} else if entry.IsDir() || !wanted {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		switch size += info.Size(); {
		case !info.Mode().IsRegular() || name == top && name != definition:
			return errors.New(name + " must be a plain file in repo/, home/ or web/, not a link")
		case size > maxBytes || len(files) == maxFiles:
			return fmt.Errorf("a scenario may hold %d files and %d MiB at most", maxFiles, maxBytes>>20)
		}
		files[name], err = fs.ReadFile(folder, name)
		return err
	})
}
