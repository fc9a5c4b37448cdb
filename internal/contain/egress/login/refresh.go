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

// grant is an issuer's reply to a refresh (RFC 6749, section 5.1).
type grant struct {
	Access   string      `json:"access_token"`
	Refresh  string      `json:"refresh_token"`
	ID       string      `json:"id_token"`
	Lifetime json.Number `json:"expires_in"`

	// spent is the refresh token that was given for it.
	spent  string
	expiry time.Time
}

// refresh spends the refresh token of d, which was read under the lock.
func (l *Login) refresh(ctx context.Context, via http.RoundTripper, d document) error {
	old := l.current
	if old.refresh == "" || old.refresh == l.refused {
		return egress.ErrSignedOut
	}
	request, err := l.issuer.request(d, old, newFetcher(ctx, via))
	if err != nil {
		return err
	}
	// Tokens that could not be saved would log the user out.
	if err := l.edit(old.refresh, nil); err != nil {
		return fmt.Errorf("its file cannot be replaced: %w", err)
	}
	// So would a reply that nobody waits for.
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
	g.spent, l.unsaved = old.refresh, &g
	l.adopt(tokens{access: g.Access, refresh: cmp.Or(g.Refresh, old.refresh), id: g.ID, account: old.account, expiry: g.expiry})
	l.save() // tried again at each request, and by Close
	return nil
}

// exchange quotes nothing of a reply in its errors, which the sandbox gets to read.
func exchange(request *http.Request, via http.RoundTripper) (g grant, _ error) {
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
	err := l.edit(l.unsaved.spent, l.unsaved)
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

// edit replaces the user's file, with g in it unless that is nil, if the file still
// holds that refresh token. A login or logout that was made meanwhile stands.
func (l *Login) edit(refresh string, g *grant) error {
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
