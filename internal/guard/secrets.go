package guard

import (
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/secretfile"
)

// addOwnSecrets teaches a session the values in the agent's environment and in
// the usual credential files. A program that the firewall cannot see into may
// print them in a form that gives nothing away.
func addOwnSecrets(session *cordon.Session, req Request, workspace string) {
	session.AddSecrets(strings.Join(req.Secrets, "\n"))
	for _, path := range secretfile.Usual(workspace, req.Home) {
		if content, err := safefile.Head(path, 64<<10); err == nil {
			session.AddSecrets(safefile.Text(content))
		}
	}
}
