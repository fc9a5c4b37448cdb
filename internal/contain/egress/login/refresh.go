package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress"
)

const refreshTimeout = 30 * time.Second

// tokenResponse is an issuer's reply to a refresh (RFC 6749, section 5.1).
type tokenResponse struct {
	Access   string      `json:"access_token"`
	Refresh  string      `json:"refresh_token"`
	ID       string      `json:"id_token"`
	Lifetime json.Number `json:"expires_in"`

	// usedRefresh is the refresh token that was exchanged for it.
	usedRefresh string
	expiry      time.Time
}

// refresh uses the refresh token of d, which was read under the lock.
func (l *Login) refresh(ctx context.Context, via http.RoundTripper, d document) error {
	old := l.current
	if old.refresh == "" || old.refresh == l.refused {
		return egress.ErrSignedOut
	}
	request, err := l.issuer.request(d, old, newFetcher(ctx, via))
	if err != nil {
		return err
	}
	// Check first that the file can be written: tokens that could not be saved would log the user out.
	if err := l.edit(old.refresh, nil); err != nil {
		return fmt.Errorf("its file cannot be replaced: %w", err)
	}
	// So would a lost response, so the client cannot cancel the request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
	defer cancel()
	g, err := exchange(request.WithContext(ctx), via)
	if errors.Is(err, egress.ErrSignedOut) {
		l.refused = old.refresh
		l.reload() // an agent that takes no lock may have been quicker
	}
	if err != nil {
		return err
	}
	g.usedRefresh, l.unsaved = old.refresh, &g
	l.setTokens(tokens{access: g.Access, refresh: cmp.Or(g.Refresh, old.refresh), id: g.ID, account: old.account, expiry: g.expiry})
	l.save() // tried again at each request, and by Close
	return nil
}

// exchange quotes nothing of a reply in its errors, which the sandbox gets to read.
func exchange(request *http.Request, via http.RoundTripper) (g tokenResponse, _ error) {
	response, err := via.RoundTrip(request)
	if err != nil {
		return g, err
	}
	defer response.Body.Close()
	if code := response.StatusCode; code == http.StatusBadRequest || code == http.StatusUnauthorized {
		return g, fmt.Errorf("%s answered %d: %w", request.URL.Host, code, egress.ErrSignedOut)
	} else if code != http.StatusOK {
		return g, fmt.Errorf("%s answered %d", request.URL.Host, code)
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxFile)).Decode(&g) != nil || !isToken(g.Access) {
		return g, fmt.Errorf("%s answered with no token", request.URL.Host)
	}
	if seconds, _ := g.Lifetime.Float64(); seconds > 0 {
		g.expiry = time.Now().Add(time.Duration(seconds) * time.Second)
	} else {
		g.expiry = time.Now().Add(time.Hour)
	}
	return g, nil
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (l *Login) save() error {
	err := l.edit(l.unsaved.usedRefresh, l.unsaved)
	if err == nil {
		l.unsaved = nil
	}
	return err
}

func (l *Login) saveAgain() error {
	release, err := l.lock(context.Background())
	if err != nil {
		return err
	}
	defer release()
	return l.save()
}

// edit rewrites the user's file with g, or unchanged if g is nil. It does nothing if the file no
// longer holds refresh, so that a login or logout made meanwhile is kept.
func (l *Login) edit(refresh string, g *tokenResponse) error {
	_, write := l.issuer.locks(l.path)
	release, err := write.hold(context.Background())
	if err != nil {
		return err
	}
	defer release()
	d, err := readDocument(l.path)
	if err != nil || l.issuer.read(d).refresh != refresh {
		return err
	}
	var changes map[string]any
	if g != nil {
		changes = l.issuer.changes(d, *g)
	}
	content, err := d.with(changes)
	if err != nil {
		return err
	}
	return safefile.Replace(l.path, content)
}

func postJSON(address string, body map[string]string) (*http.Request, error) {
	content, _ := json.Marshal(body)
	return post(address, "application/json", content)
}

func postForm(address string, form url.Values) (*http.Request, error) {
	return post(address, "application/x-www-form-urlencoded", []byte(form.Encode()))
}

func post(address, contentType string, body []byte) (*http.Request, error) {
	r, err := http.NewRequest(http.MethodPost, address, bytes.NewReader(body))
	if err == nil {
		r.Header = http.Header{"Content-Type": {contentType}, "Accept": {"application/json"}, "User-Agent": {"cordon"}}
	}
	return r, err
}
