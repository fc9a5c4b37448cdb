package agentprofile

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
)

//go:embed shipped/*.yaml
var shippedFiles embed.FS

// Set is profiles in the order in which they are tried.
type Set []*Profile

// Shipped returns the profiles that come with Cordon. The caller must not change them.
func Shipped() Set { return shipped() }

var shipped = sync.OnceValue(func() (all Set) {
	names, _ := fs.Glob(shippedFiles, "shipped/*.yaml")
	for _, name := range names {
		source, _ := shippedFiles.ReadFile(name)
		p, err := parse(name, source)
		if err != nil {
			panic(err) // any test finds it
		}
		all = append(all, p)
	}
	return all
})

// Load returns the user's profiles in dir, which need not exist, and then the shipped ones
// that those do not replace. The caller must keep dir out of any agent's reach.
func Load(dir string) (Set, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all Set
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if stem, misnamed := strings.CutSuffix(entry.Name(), ".yml"); misnamed {
			return nil, fmt.Errorf("%s is not read: name it %s.yaml", file, stem)
		} else if filepath.Ext(file) != ".yaml" || entry.Name()[0] == '.' {
			continue
		}
		source, err := safefile.Read(file, 1<<20)
		if err != nil {
			return nil, err
		}
		p, err := parse(file, source)
		if err != nil {
			return nil, err
		}
		if err := all.checkAddition(p); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, p)
	}
	for _, p := range Shipped() {
		if all.Named(p.Name) == nil {
			all = append(all, p)
		}
	}
	return all, nil
}

// checkAddition refuses a user's profile that would take an agent's hooks away, or another profile's command.
func (s Set) checkAddition(p *Profile) error {
	if p.Firewall == Hooks {
		return errors.New("hooks need an adapter in Cordon itself: set firewall to gateway or none")
	}
	for _, other := range Shipped() {
		if other.Firewall == Hooks && (other.Name == p.Name || other.overlaps(p)) {
			return fmt.Errorf("%s's agent profile goes with its hooks, and cannot be replaced", other.Name)
		}
	}
	if i := slices.IndexFunc(s, p.overlaps); i >= 0 {
		return fmt.Errorf("%s.yaml is for the same command or package", s[i].Name)
	}
	return nil
}

func (p *Profile) overlaps(other *Profile) bool {
	return slices.ContainsFunc(slices.Concat(p.Commands, p.Packages), other.isRunBy)
}

// Named returns the profile of that name, or nil.
func (s Set) Named(name string) *Profile {
	return s.find(func(p *Profile) bool { return p.Name == name })
}

func (s Set) find(fits func(*Profile) bool) *Profile {
	if i := slices.IndexFunc(s, fits); i >= 0 {
		return s[i]
	}
	return nil
}

// KeyVariables lists the variables in which the profiles expect a model's key.
func (s Set) KeyVariables() (names []string) {
	for _, p := range s {
		for _, m := range p.Models {
			names = append(names, m.Keys...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
