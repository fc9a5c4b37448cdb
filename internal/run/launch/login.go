package launch

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress/login"
)

// loginFiles holds where each agent keeps its login in the private home.
var loginFiles = map[string]string{"claude": ".claude/.credentials.json", "codex": ".codex/auth.json", "gemini": ".gemini/oauth_creds.json"}

// agentDir is the user's own folder for an agent.
func (p *plan) agentDir(agent string) string {
	return p.usersFolder(p.o.Agents.Named(agent).Folders[0])
}

// openLogin returns the user's login for an agent, or nil.
func (p *plan) openLogin(agent string) (*login.Login, error) {
	file := filepath.Join(p.agentDir(agent), filepath.Base(loginFiles[agent]))
	if err := p.checkOwn(file); err != nil {
		return nil, err
	}
	return login.Open(agent, file)
}

// brokerLogin gives the agent a login file of placeholders, if the user has a login.
func (p *plan) brokerLogin(host string) error {
	l, err := p.openLogin(p.Agent)
	if l == nil {
		return err
	}
	shown := l.Mask(p.homeKey)
	p.Credentials = append(p.Credentials, Credential{Name: l.String(), Secret: l.Secrets()[0], Placeholder: shown.Placeholder, Hosts: []string{host}, Login: l})
	p.logins, p.Stubs = append(p.logins, l), shown.Stubs
	p.writeLogin(loginFiles[p.Agent], shown.File)
	return nil
}

// writeLogin writes a file of placeholders, which lasts until no run uses one.
func (p *plan) writeLogin(name string, content any) {
	p.home.use()
	if sections, ok := content.(tree); ok && p.Agent == "claude" { // whose one file holds logins of both kinds
		if there, err := parseTree(name, p.home.read(name)); err == nil {
			maps.Copy(there, sections)
			content = there
		}
	}
	p.writeJSON(name, content)
}

// readHomeKey loads what a login's placeholders are derived from. A home that has
// no key yet may date from when logins were copied in, so it is cleaned first.
func (p *plan) readHomeKey() error {
	if p.o.DryRun {
		return nil
	}
	lock := flock.New(p.o.KeyFile) // which makes the file
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("the private home's key: %w", err)
	}
	defer lock.Unlock()
	key, err := os.ReadFile(p.o.KeyFile)
	if err == nil && len(key) == 0 {
		if key, err = []byte(rand.Text()), p.eraseTokens(); err == nil {
			err = os.WriteFile(p.o.KeyFile, key, 0o600)
		}
	}
	p.homeKey = string(key)
	return err
}

// eraseTokens overwrites the user's tokens, and those of a copy that was left
// behind, in the agents' folders, whose transcripts may quote them.
func (p *plan) eraseTokens() error {
	var tokens []string
	for agent, name := range loginFiles {
		if own, _ := p.openLogin(agent); own != nil {
			tokens = append(tokens, own.Secrets()...)
		}
		tokens = append(tokens, login.Tokens(agent, p.home.read(name))...)
	}
	tokens = slices.DeleteFunc(tokens, func(token string) bool { return len(token) < 16 }) // which may be any word
	if len(tokens) == 0 {
		return nil
	}
	for name := range maps.Values(loginFiles) {
		if info, err := p.home.root.Lstat(filepath.Dir(name)); err != nil || !info.IsDir() {
			continue
		}
		fs.WalkDir(p.home.root.FS(), filepath.Dir(name), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				p.eraseIn(name, entry, tokens)
			}
			return p.home.err
		})
	}
	return p.home.err
}

// eraseIn keeps the file's length, so that a database stays whole.
func (p *plan) eraseIn(name string, entry fs.DirEntry, tokens []string) {
	const largest = 1 << 30
	info, err := entry.Info()
	if err != nil || info.Size() > largest {
		return
	}
	content, err := safefile.HeadIn(p.home.root, name, largest)
	found := false
	for _, token := range tokens {
		if bytes.Contains(content, []byte(token)) {
			content, found = bytes.ReplaceAll(content, []byte(token), bytes.Repeat([]byte(" "), len(token))), true
		}
	}
	if found && err == nil {
		p.home.write(name, content, info.Mode().Perm())
	}
}

// finishLogins waits for the refreshes that are under way.
func (p *plan) finishLogins() (err error) {
	for _, l := range p.logins {
		err = errors.Join(err, l.Close())
	}
	return err
}
