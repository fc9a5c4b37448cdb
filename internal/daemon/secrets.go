package daemon

import (
	"path/filepath"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/safefile"
)

// addOwnSecrets teaches a session the values in the agent's environment and in
// the usual credential files. A program that the firewall cannot see into may
// print them in a form that gives nothing away.
func addOwnSecrets(session *cordon.Session, req Request, workspace string) {
	session.AddSecrets(strings.Join(req.Secrets, "\n"))
	paths := []string{filepath.Join(workspace, ".env"), filepath.Join(workspace, ".env.local")}
	for _, name := range []string{".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".config/gh/hosts.yml"} {
		if filepath.IsAbs(req.Home) {
			paths = append(paths, filepath.Join(req.Home, name))
		}
	}
	for _, path := range paths {
		if content, err := safefile.Head(path, 64<<10); err == nil {
			session.AddSecrets(safefile.Text(content))
		}
	}
}
