// Package login keeps an agent's subscription login, and its sign-ins to MCP
// servers, current from outside the sandbox. The user's file is the one source
// of tokens, and only the issuer's replies are ever written to it. The agent
// inside gets placeholders.
//
// A refresh token may work only once. So a refresh takes a lock, reads the file again, and saves the
// new tokens before they are used.
package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
)

const (
	// refreshMargin is how long before expiry a token is refreshed. It exceeds the agents' own five
	// minutes, so that an agent outside, which may take no lock, does not refresh at the same moment.
	refreshMargin = 10 * time.Minute
	// minRefreshInterval applies to tokens that have not expired, since the command can provoke a 401 at will.
	minRefreshInterval = time.Minute
)

// tokens is a login at one moment.
type tokens struct {
	access, refresh, id string
	// account is what must stay the same for the length of a run.
	account string
	// expiry is zero if it is not known.
	expiry time.Time
}

func (t tokens) expiresWithin(d time.Duration) bool {
	return !t.expiry.IsZero() && time.Until(t.expiry) < d
}

// issuer is what differs from agent to agent.
type issuer interface {
	read(document) tokens
	// request asks for the tokens that follow t.
	request(d document, t tokens, fetch fetcher) (*http.Request, error)
	// changes says what a refresh sets in the file, by JSON pointer.
	changes(document, tokenResponse) map[string]any
	// locks returns the locks that the agent itself takes for a refresh, and for a write.
	locks(path string) (refresh, write locks)
	// mask returns what the agent gets in place of the login.
	mask(d document, key string) Masked
}

// Masked is a login as the sandbox sees it. It holds no real token.
type Masked struct {
	// Placeholder stands for the access token, and File is the agent's login file.
	Placeholder string
	File        map[string]any
	// Stubs answer the agent's own calls to the issuer.
	Stubs []egress.Stub
}

// Login is an egress.Login that lives in an agent's file.
type Login struct {
	name, path string
	issuer     issuer
	opened     document
	account    string

	// mu is held for the length of a refresh.
	mu      sync.Mutex
	current tokens
	// lastEarly is when a token was last refreshed before it had expired.
	lastEarly time.Time
	// refused is a refresh token that the issuer turned down.
	refused string
	unsaved *tokenResponse
	failure error
	closed  bool

	seenMu sync.Mutex
	seen   []string
}

// Open reads the login of claude, codex or gemini. It returns nil if the file holds none.
func Open(agent, path string) (*Login, error) {
	d, err := readDocument(path)
	if errors.Is(err, errBlank) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return newLogin(agent+"'s login", path, newIssuer(agent), d), nil
}

func newLogin(name, path string, i issuer, d document) *Login {
	l := &Login{name: name, path: path, issuer: i, opened: d}
	if l.setTokens(i.read(d)); l.current.access == "" {
		return nil
	}
	l.account = l.current.account
	return l
}

// String names the login to the user.
func (l *Login) String() string { return l.name }

// Mask derives the placeholders from key, so that runs which share a home, and with it a login file,
// can share them too.
func (l *Login) Mask(key string) Masked { return l.issuer.mask(l.opened, key) }

// Secrets implements egress.Login. The first is the access token at the start.
func (l *Login) Secrets() []string {
	l.seenMu.Lock()
	defer l.seenMu.Unlock()
	return slices.Clip(l.seen)
}

func (l *Login) setTokens(t tokens) {
	l.current = t
	l.remember(t.access, t.refresh, t.id)
}

func (l *Login) remember(secrets ...string) {
	l.seenMu.Lock()
	defer l.seenMu.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(l.seen, secret) {
			l.seen = append(l.seen, secret)
		}
	}
}

// Token implements egress.Login.
func (l *Login) Token(ctx context.Context, via http.RoundTripper, rejected string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return "", context.Canceled
	}
	err := l.update(ctx, via, rejected)
	t := l.current
	if l.failure = nil; t.access != "" && t.access != rejected && !t.expiresWithin(0) {
		return t.access, nil // even if an early refresh failed
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		l.failure = fmt.Errorf("%s could not be renewed: %w", l, err)
		err = l.failure
	}
	return t.access, err
}

func (l *Login) update(ctx context.Context, via http.RoundTripper, rejected string) error {
	if l.unsaved != nil && l.saveAgain() != nil {
		if l.current.expiresWithin(0) {
			return errors.New("its last refresh is not saved yet")
		}
		return nil
	}
	// Keep the last tokens while the file cannot be read: Codex rewrites it in place.
	if _, err := l.reload(); errors.Is(err, egress.ErrSignedOut) {
		return err
	} else if !l.due(rejected) {
		return nil
	}
	release, err := l.lock(ctx)
	if err != nil {
		if ctx.Err() == nil {
			l.lastEarly = time.Now() // or a stuck lock would hold up each request
		}
		return err
	}
	defer release()
	// Whoever held the lock may have done the work.
	d, err := l.reload()
	if err != nil || !l.due(rejected) {
		return err
	}
	if !l.current.expiresWithin(0) {
		l.lastEarly = time.Now()
	}
	return l.refresh(ctx, via, d)
}

func (l *Login) due(rejected string) bool {
	t := l.current
	return t.expiresWithin(0) || (t.access == rejected || t.expiresWithin(refreshMargin)) && time.Since(l.lastEarly) > minRefreshInterval
}

// reload picks up changes that the user, or an agent outside, made to the file.
func (l *Login) reload() (document, error) {
	d, err := readDocument(l.path)
	if err != nil {
		return d, err
	}
	switch l.setTokens(l.issuer.read(d)); {
	case l.current.access == "":
		return d, fmt.Errorf("you have logged out: %w", egress.ErrSignedOut)
	case l.current.account != l.account:
		l.current = tokens{}
		return d, fmt.Errorf("it is now another account's, which only a new run can use: %w", egress.ErrSignedOut)
	}
	return d, nil
}

// Close waits for a refresh that is under way, and reports what the user must know.
func (l *Login) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.unsaved != nil {
		if err := l.saveAgain(); err != nil {
			return fmt.Errorf("%s was refreshed but could not be saved, so you may have to log in again: %w", l, err)
		}
	}
	return l.failure
}

// Tokens returns the tokens in the text of an agent's login file.
func Tokens(agent string, content []byte) []string {
	d, _ := parseDocument(content)
	t := newIssuer(agent).read(d)
	return []string{t.access, t.refresh, t.id}
}

func newIssuer(agent string) issuer {
	return map[string]issuer{"claude": claude{}, "codex": codex{}, "gemini": new(gemini)}[agent]
}
