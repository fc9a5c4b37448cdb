package cloud

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
)

const (
	googleIssuer = "oauth2.googleapis.com"
	googleScope  = "https://www.googleapis.com/auth/cloud-platform"
)

// Account is a file of Google's application default credentials.
type Account struct {
	Type         string `json:"type"`
	Project      string `json:"project_id,omitempty"`
	QuotaProject string `json:"quota_project_id,omitempty"`
	TokenURL     string `json:"token_uri,omitempty"`

	ClientID     string `json:"client_id,omitempty"`
	ClientSecret string `json:"client_secret,omitempty"`
	RefreshToken string `json:"refresh_token,omitempty"`

	Email string `json:"client_email,omitempty"`
	KeyID string `json:"private_key_id,omitempty"`
	Key   string `json:"private_key,omitempty"`
}

// ReadAccount returns the zero Account for a file that cannot be read.
func ReadAccount(file string) (a Account) {
	if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &a) != nil {
		return Account{}
	}
	return a
}

// Renews reports whether the account is of a kind that needs no helper.
func (a Account) Renews() bool { return a.Type == "authorized_user" || a.Type == "service_account" }

// Google is an egress.Login for Google's access tokens.
type Google struct {
	renewed[string]
	file   string
	helper Helper
}

// NewGoogle returns a login that reads file at each renewal, so that a new sign-in needs no restart.
// helper, which may be nil, prints a token for any account that does not renew by itself.
func NewGoogle(file string, helper Helper) *Google {
	g := &Google{file: file, helper: helper}
	g.remember(ReadAccount(file).RefreshToken)
	return g
}

// Token implements egress.Login.
func (g *Google) Token(ctx context.Context, via http.RoundTripper, rejected string) (string, error) {
	stale := func(token string) bool { return rejected != "" && token == rejected }
	return g.get(ctx, stale, func(ctx context.Context) (token string, expires time.Time, err error) {
		if account := ReadAccount(g.file); account.Renews() {
			g.remember(account.RefreshToken)
			token, expires, err = account.exchange(ctx, via)
		} else {
			token, expires, err = g.askHelper(ctx)
		}
		g.remember(token)
		return token, expires, err
	})
}

func (g *Google) askHelper(ctx context.Context) (string, time.Time, error) {
	var out []byte
	err := errors.New("their file cannot be read")
	if g.helper != nil {
		out, err = g.helper(ctx)
	}
	words := strings.Fields(string(out))
	if err == nil && len(words) != 1 {
		err = errors.New("the helper did not print a token")
	}
	if err != nil {
		return "", time.Time{}, fmt.Errorf("no Google credentials (%v): %w", err, egress.ErrSignedOut)
	}
	return words[0], time.Now().Add(3 * margin), nil // it does not say for how long; a 401 renews it sooner
}

func (a Account) exchange(ctx context.Context, via http.RoundTripper) (string, time.Time, error) {
	now, issuer := time.Now(), cmp.Or(a.TokenURL, "https://"+googleIssuer+"/token")
	form := url.Values{"grant_type": {"refresh_token"}, "client_id": {a.ClientID}, "client_secret": {a.ClientSecret}, "refresh_token": {a.RefreshToken}}
	if a.Type == "service_account" {
		assertion, err := a.assertion(issuer, now)
		if err != nil {
			return "", now, fmt.Errorf("%v: %w", err, egress.ErrSignedOut)
		}
		form = url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, issuer, strings.NewReader(form.Encode()))
	if err != nil {
		return "", now, err
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := via.RoundTrip(r)
	if err != nil {
		return "", now, fmt.Errorf("renewing Google's token: %w", err)
	}
	defer response.Body.Close()
	var granted struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&granted)
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest, status == http.StatusUnauthorized:
		return "", now, fmt.Errorf("the credentials were refused by Google (try gcloud auth application-default login): %w", egress.ErrSignedOut)
	case status != http.StatusOK || err != nil || granted.Token == "":
		return "", now, fmt.Errorf("renewing Google's token: the answer, with status %d, holds none", status)
	}
	return granted.Token, now.Add(time.Duration(cmp.Or(granted.Seconds, 3600)) * time.Second), nil
}

// assertion returns the JWT with which a service account asks for a token.
func (a Account) assertion(audience string, now time.Time) (string, error) {
	var parsed any
	if block, _ := pem.Decode([]byte(a.Key)); block != nil {
		if parsed, _ = x509.ParsePKCS8PrivateKey(block.Bytes); parsed == nil {
			parsed, _ = x509.ParsePKCS1PrivateKey(block.Bytes)
		}
	}
	key, _ := parsed.(*rsa.PrivateKey)
	if key == nil {
		return "", errors.New("the service account has no RSA key")
	}
	header, _ := json.Marshal(map[string]string{"alg": "RS256", "typ": "JWT", "kid": a.KeyID})
	issued := now.Add(-10 * time.Second) // Google refuses a time in its future
	claims, _ := json.Marshal(map[string]any{"iss": a.Email, "scope": googleScope, "aud": audience, "iat": issued.Unix(), "exp": issued.Add(time.Hour).Unix()})
	encode := base64.RawURLEncoding.EncodeToString
	unsigned := encode(header) + "." + encode(claims)
	sum := sha256.Sum256([]byte(unsigned))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	return unsigned + "." + encode(signature), err
}

// Mask returns an account for the sandbox that holds no secret, and the stub that answers its renewal
// with the placeholder. Every one of Google's SDKs can use that account.
func (a Account) Mask(placeholder string) (Account, egress.Stub) {
	shown := Account{Type: "authorized_user", QuotaProject: a.QuotaProject, ClientID: "cordon", ClientSecret: "cordon", RefreshToken: placeholder}
	return shown, egress.Stub{Host: googleIssuer, Answer: func(r *http.Request, body []byte) any {
		if r.URL.Path != "/token" || !strings.Contains(string(body), placeholder) {
			return nil
		}
		return map[string]any{"access_token": placeholder, "token_type": "Bearer", "expires_in": 3600, "scope": googleScope}
	}}
}
