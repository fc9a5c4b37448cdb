package patch

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// maxFiles is the most files that one patch may change.
const maxFiles = 500

// Change is what a patch would do.
type Change struct {
	// Tree is the tree that results. It is empty if the patch is refused or changes nothing.
	Tree string
	// Each entry is "PATH: REASON", and is untrusted text.
	Refusals, Flags []string
	// NeedsLeave is set if a maintainer's leave would lift one of the refusals.
	NeedsLeave bool
}

// entry is a file of a tree. The zero value is an absent one.
type entry struct {
	mode, object string
	size         int
}

const modeLink, modeSubmodule = "120000", "160000"

// Inspect applies a patch to a commit, and checks the result. Only git parses the patch, so no second
// parser can disagree with it. Neither the patch nor what it adds may exceed limit. The allowed paths
// have a maintainer's leave, and are only flagged.
func (c Checkout) Inspect(base string, diff []byte, limit int, secrets *redact.Redactor, allowed ...string) (Change, error) {
	tooLarge := Change{Refusals: []string{fmt.Sprintf("the patch is larger than %d KiB (issues.max_patch_kib) or %d files", limit>>10, maxFiles)}}
	if len(diff) == 0 {
		return Change{}, nil
	} else if len(diff) > limit || unpacksBeyond(string(diff), limit) {
		return tooLarge, nil
	}
	tree, refusal, err := c.apply(base, diff)
	if err != nil || refusal != nil {
		return Change{Refusals: refusal}, err
	}
	in := &inspection{Checkout: c, secrets: secrets, allowed: allowed}
	if in.before, err = c.list(base); err != nil {
		return Change{}, err
	}
	if in.after, err = c.list(tree); err != nil {
		return Change{}, err
	}
	if growth := in.compare(); growth > limit || len(in.changed) > maxFiles {
		return tooLarge, nil
	}
	in.checkPaths()
	for _, check := range []func() error{in.checkLinks, in.checkSecrets} {
		if err := check(); err != nil {
			return Change{}, err
		}
	}
	if len(in.Refusals) == 0 && len(in.changed) > 0 {
		in.Tree = tree
	}
	return in.Change, nil
}

// unpacksBeyond catches compression bombs by the sizes that binary hunks declare, before git inflates
// them.
func unpacksBeyond(diff string, limit int) bool {
	left := uint64(limit) * 64 // the hunks also hold what they replace
	for line := range strings.Lines(diff) {
		if kind, number, _ := strings.Cut(line, " "); kind == "literal" || kind == "delta" {
			size, err := strconv.ParseUint(strings.TrimSpace(number), 10, 63)
			if err != nil || size > left {
				return true
			}
			left -= size
		}
	}
	return false
}

func (c Checkout) apply(base string, diff []byte) (tree string, refusal []string, err error) {
	scratch, err := os.MkdirTemp("", "cordon-index")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(scratch)
	index := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	if _, err := c.git(nil, index, "read-tree", base); err != nil {
		return "", nil, err
	}
	if _, err := c.git(diff, index, "apply", "--cached", "--whitespace=nowarn"); err != nil {
		return "", []string{"the patch does not apply: " + err.Error()}, nil
	}
	tree, err = c.git(nil, index, "write-tree")
	return strings.TrimSpace(tree), nil, err
}

func (c Checkout) list(tree string) (map[string]entry, error) {
	listing, err := c.git(nil, nil, "ls-tree", "-r", "-z", "--long", "--full-tree", tree)
	entries := map[string]entry{}
	for line := range strings.SplitSeq(listing, "\x00") {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 4 {
			size, _ := strconv.Atoi(fields[3]) // a submodule has none
			entries[path] = entry{fields[0], fields[2], size}
		}
	}
	return entries, err
}

func (c Checkout) content(e entry) (string, error) {
	if e.mode == "" || e.mode == modeSubmodule {
		return "", nil
	}
	return c.git(nil, nil, "cat-file", "blob", e.object)
}

// Files returns the content of the committed files whose paths are wanted.
func (c Checkout) Files(wanted func(path string) bool) (map[string]string, error) {
	entries, err := c.list("HEAD")
	files := map[string]string{}
	for path, e := range entries {
		if err == nil && wanted(path) {
			files[path], err = c.content(e)
		}
	}
	return files, err
}

// inspection is the state of one Inspect.
type inspection struct {
	Checkout
	Change
	secrets          *redact.Redactor
	before, after    map[string]entry
	changed, allowed []string
}

func (in *inspection) refuse(path, why string) { in.Refusals = append(in.Refusals, path+": "+why) }
func (in *inspection) flag(path, why string)   { in.Flags = append(in.Flags, path+": "+why) }

// compare finds the changed paths, and returns by how many bytes their files grow.
func (in *inspection) compare() (growth int) {
	all := maps.Clone(in.before)
	maps.Copy(all, in.after)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before, after := in.before[path], in.after[path]; before != after {
			in.changed, growth = append(in.changed, path), growth+max(0, after.size-before.size)
		}
	}
	return growth
}

// checkSecrets refuses a secret that the changed files did not hold before, in a name or in any content.
func (in *inspection) checkSecrets() error {
	var old strings.Builder
	for _, path := range in.changed {
		content, err := in.content(in.before[path])
		if err != nil {
			return err
		} else if in.before[path].mode != "" {
			old.WriteString(searchable(path, content))
		}
	}
	for _, path := range in.changed {
		content, err := in.content(in.after[path])
		if err != nil {
			return err
		}
		text, sample, rule := searchable(path, content), false, ""
		for _, f := range in.secrets.Find(text) {
			switch {
			case f.Kind != event.FoundSecret || strings.Contains(old.String(), text[f.Start:f.End]):
			case f.Rule == "generic" && isTest(path):
				sample = true
			default:
				rule = f.Rule
			}
		}
		if rule != "" {
			in.refuse(path, "holds a secret ("+rule+")")
		} else if sample {
			in.flag(path, "holds what may be a password")
		}
	}
	return nil
}

// searchable drops NUL bytes, so that a secret in UTF-16 is found too.
func searchable(path, content string) string {
	return path + "\n" + strings.ReplaceAll(content, "\x00", "") + "\n"
}
