// Package webhook posts signed messages as the Standard Webhooks specification says, so
// that a receiver can check them with any of its libraries.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	attempts       = 5
	attemptTimeout = 10 * time.Second
	shortestKey    = 24 // bytes
)

// Endpoint is a receiver, with the key that it shares.
type Endpoint struct {
	url string
	key []byte
	// pause comes before the second attempt, and triples from then on.
	pause time.Duration
}

// New takes a secret in the specification's form: "whsec_" and base64.
func New(url, secret string) (*Endpoint, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(secret), "whsec_"))
	if err != nil || len(key) < shortestKey {
		return nil, fmt.Errorf("must hold at least %d bytes in base64, as from: openssl rand -base64 32", shortestKey)
	}
	return &Endpoint{url, key, 500 * time.Millisecond}, nil
}

// Send posts a JSON body until it is taken, five attempts have failed, or ctx ends. Each
// attempt has the same id, by which the receiver knows a repeat. The error is that of the
// last attempt that ctx did not cut short, and does not quote the URL, which may be a secret.
func (e *Endpoint) Send(ctx context.Context, id string, body []byte) (failure error) {
	for n, pause := 1, e.pause; ; n, pause = n+1, 3*pause {
		status, err := e.post(ctx, id, body)
		switch {
		case status/100 == 2:
			return nil
		case err == nil:
			failure = fmt.Errorf("status %d", status)
		case ctx.Err() == nil:
			failure = err
		}
		if n == attempts || status == http.StatusGone {
			return failure
		}
		select {
		case <-ctx.Done():
			return failure
		case <-time.After(pause):
		}
	}
}

func (e *Endpoint) post(ctx context.Context, id string, body []byte) (status int, err error) {
	defer func() {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", now)
	req.Header.Set("Webhook-Signature", e.sign(id, now, body))
	// A redirect would take the message to a place that the policy does not name.
	client := http.Client{Timeout: attemptTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	response.Body.Close()
	return response.StatusCode, nil
}

func (e *Endpoint) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, e.key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
