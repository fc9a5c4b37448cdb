package run

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
	"github.com/cordon/cordon/internal/contain/secrets/toolsecret"
)

// Git copies the arguments of a pull or a fetch into its reflogs, with any token in a URL.
// It appends to those files and replaces them, so a mount cannot cover them. Nothing reads
// the token back, so it is blanked in the files themselves.

var commandWithLogin = regexp.MustCompile(`\t(pull|fetch|clone)\b.*://.*@.*`)

// blankReflogs handles the logs that have changed since a time, and returns those that held a login.
func (p *plan) blankReflogs(since time.Time) (held []string, failure error) {
	const maxSize = 256 << 20
	blank := func(log []byte) []byte {
		if !bytes.Contains(log, []byte("://")) {
			return nil
		} else if blanked := commandWithLogin.ReplaceAllFunc(log, toolsecret.BlankLogins); !bytes.Equal(blanked, log) {
			return blanked
		}
		return nil
	}
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		} else if info, err := entry.Info(); err != nil || info.ModTime().Before(since) {
			return nil
		} else if log, _ := safefile.ReadNoLink(path, maxSize); blank(log) == nil {
			return nil
		}
		if held = append(held, path); !p.dryRun {
			if _, err := secretfile.Rewrite(path, maxSize, blank); err != nil {
				failure = fmt.Errorf(`%s holds a token from a URL, which cannot be blanked (%w), so nothing was run. "git reflog expire --expire=now --all" empties the reflogs`, path, err)
			}
		}
		return nil
	}
	for _, dir := range p.secrets.gitDirs {
		ofWorktrees, _ := filepath.Glob(filepath.Join(dir, "worktrees", "*", "logs"))
		for _, logs := range slices.Concat([]string{filepath.Join(dir, "logs")}, ofWorktrees) {
			_ = filepath.WalkDir(logs, visit)
		}
	}
	return held, failure
}
