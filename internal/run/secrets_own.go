package run

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
)

// A key or settings that a command has written are no secret from the next one,
// so their digests are noted. Variables are left out: a user may well have an
// agent put a real key there.

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (p *plan) ownFilesNote() string { return p.Dirs.NoteFile("own-files", p.Workspace) }

// ownFiles returns the digests, the latest last.
func (p *plan) ownFiles() []string {
	noted, _ := os.ReadFile(p.ownFilesNote()) // without it, more is hidden
	return strings.Fields(string(noted))
}

func (p *plan) noteOwnFiles() {
	const most = 5000
	digests := p.ownFiles()
	before := len(digests)
	for path, content := range p.broker.Own() {
		if digest := digestOf(content); p.secrets.KindOf(path) != secretfile.Env && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	if len(digests) == before {
		return
	}
	if err := safefile.Replace(p.ownFilesNote(), []byte(strings.Join(digests[max(0, len(digests)-most):], "\n"))); err != nil {
		p.remark("the next run may hide keys that this one made: %v", err)
	}
}
