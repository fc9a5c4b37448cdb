package gitobject

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/safefile"
)

func (r *Repository) usesReftable() bool { return r.extension("refstorage") == "reftable" }

// askReftable runs git on the tables in gitDir. Status 1 is git's "there is none".
func (r *Repository) askReftable(gitDir string, args ...string) (_ string, err error) {
	dir, err := r.standIn("refstorage = reftable\n")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.Symlink(filepath.Join(gitDir, "reftable"), filepath.Join(dir, "reftable")); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.options.Timeout)
	defer cancel()
	cmd := r.command(ctx, dir, args...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { out.Close() })
	answer, readErr := safefile.ReadAll(out, maxListSize)
	if err = cmd.Wait(); isStatus(err, 1) {
		err = nil
	}
	if err := errors.Join(readErr, err); err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(answer), nil
}

func isStatus(err error, status int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == status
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
	var ids []ID
	for line := range strings.Lines(list) {
		if id := parseRef(line).ID; id != "" {
			ids = append(ids, id)
		}
	}
	return ids, err
}
