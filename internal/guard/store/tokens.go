package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Role says what a token may do.
type Role string

// The roles.
const (
	Agent Role = "agent" // have its own sessions' events inspected
	App   Role = "app"   // also answer the approvals of those sessions
	Admin Role = "admin" // also read the log and answer approvals
)

// Token describes a client's token. The store keeps only its hash.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created"`
}

// TokenPrefix starts every token.
const TokenPrefix = "cordon_"

// NewToken returns a random token, of a form that redaction knows.
func NewToken() string { return TokenPrefix + rand.Text() + rand.Text() }

// The names under which those without a token in the store are logged.
const (
	LocalClient = "local" // a program on the server's own machine
	RootClient  = "root"  // the holder of the token that the server was started with
)

// CreateToken returns a new token for the client with a name.
func (s *Store) CreateToken(ctx context.Context, name string, role Role) (secret string, _ error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	switch {
	case name == "" || len(name) > 64 || strings.Trim(name, letters) != "":
		return "", fmt.Errorf("%.80q cannot name a client: use up to 64 letters, digits, dots, dashes and underscores", name)
	case name == LocalClient || name == RootClient:
		return "", fmt.Errorf("the name %q is Cordon's own: choose another", name)
	case role != Agent && role != App && role != Admin:
		return "", fmt.Errorf("%.40q is no role: use %s, %s or %s", role, Agent, App, Admin)
	}
	secret = NewToken()
	err := s.change(ctx, "INSERT INTO tokens VALUES ($1, $2, $3, $4) ON CONFLICT (name) DO NOTHING", name, string(role), hashToken(secret), nanos(time.Now()))
	if errors.Is(err, ErrNotFound) {
		return "", fmt.Errorf("%q has a token already: revoke that first", name)
	}
	return secret, err
}

// A token is random, so a plain hash is as good as a slow one.
func hashToken(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// RevokeToken removes a client's token, or returns ErrNotFound. A new token of
// that name carries on the client's sessions.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return s.change(ctx, "DELETE FROM tokens WHERE name = $1", label(name))
}

func scanToken(rows *sql.Rows, t *Token) error {
	var created int64
	err := rows.Scan(&t.Name, &t.Role, &created)
	t.Created = fromNanos(created)
	return err
}

// Tokens lists the tokens by name.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return list(ctx, s, scanToken, "SELECT name, role, time FROM tokens ORDER BY name")
}

// TokenHashes lists the SHA-256 of each token.
func (s *Store) TokenHashes(ctx context.Context) ([][]byte, error) {
	return list(ctx, s, scanOne[[]byte], "SELECT hash FROM tokens")
}

// FindToken says whose a token is, or returns ErrNotFound.
func (s *Store) FindToken(ctx context.Context, secret string) (Token, error) {
	found, err := list(ctx, s, scanToken, "SELECT name, role, time FROM tokens WHERE hash = $1", hashToken(secret))
	if err != nil {
		return Token{}, err
	} else if len(found) == 0 {
		return Token{}, ErrNotFound
	}
	return found[0], nil
}
