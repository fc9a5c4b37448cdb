package gitobject

import (
	"path/filepath"
	"strings"
)

func (r *Repository) usesReftable() bool { return r.extension("refstorage") == "reftable" }

func (r *Repository) askReftable(gitDir string, args ...string) (string, error) {
	return r.runGit("refstorage = reftable\n", []string{filepath.Join(gitDir, "reftable")}, args...)
}

func (r *Repository) reftableRefs() (map[string]Ref, error) {
	list, err := r.askReftable(r.dir, "for-each-ref", "--format=%(refname) %(if)%(symref)%(then)ref:%(symref)%(else)%(objectname)%(end)")
	refs := map[string]Ref{}
	for line := range strings.Lines(list) {
		name, value, _ := strings.Cut(line, " ")
		if ref := parseRef(value); ref != (Ref{}) {
			refs[name] = ref
		}
	}
	return refs, err
}

func (r *Repository) reftableHead(gitDir string) (Ref, error) {
	target, err := r.askReftable(gitDir, "symbolic-ref", "--quiet", "--no-recurse", "HEAD")
	if target != "" || err != nil {
		return Ref{Target: strings.TrimSpace(target)}, err
	}
	id, err := r.askReftable(gitDir, "rev-parse", "--quiet", "--verify", "HEAD")
	return parseRef(id), err
}

func (r *Repository) reftableStashes() ([]ID, error) {
	list, err := r.askReftable(r.dir, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
	return parseIDs(list), err
}
