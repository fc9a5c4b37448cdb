package daemon

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/redact"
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
			session.AddSecrets(string(content))
		}
	}
}

// storedID is the ID of a session or a call without any secret in it. Equal IDs stay
// equal, so a result still finds its call. An ID is no card number, whatever it looks like.
func (g *Guard) storedID(id string) string {
	redactor := redact.New(g.Key)
	return redactor.Apply(id, slices.DeleteFunc(redactor.Find(id), func(f event.Finding) bool { return f.Kind != event.FoundSecret }))
}

// withStoredIDs returns req as the store is to see it.
func (g *Guard) withStoredIDs(s *session, req Request) Request {
	req.Session, req.Events = s.id, slices.Clone(req.Events)
	for i, e := range req.Events {
		if e.CallID != "" {
			req.Events[i].CallID = g.storedID(e.CallID)
		}
	}
	return req
}
