// Package judge asks a model for a second opinion on a call that an escalate
// rule doubts. The model reads an attacker's text and may be talked round, which
// is why its answer can only tighten a verdict.
package judge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/host"
	"github.com/cordon/cordon/internal/policy"
	"github.com/cordon/cordon/internal/safefile"
)

const (
	maxCached = 4096
	maxReply  = 1 << 20
)

// Client is a judge behind an HTTP endpoint. It is safe for concurrent use.
type Client struct {
	settings policy.Judge
	http     http.Client

	mu      sync.Mutex
	answers map[[sha256.Size]byte]event.Verdict
}

// New returns a client, which contacts nothing until it is asked.
func New(settings policy.Judge) *Client {
	c := &Client{settings: settings, answers: map[[sha256.Size]byte]event.Verdict{}}
	// A redirect could lead off this machine, which the user has not agreed to.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if a, err := host.SplitURL(settings.URL).Address(); err == nil && host.IsLoopback(a.Name) {
		c.http.Transport = loopbackOnly()
	}
	return c
}

// Judge implements cordon.Judge. The same question is asked once, unless that fails.
func (c *Client) Judge(ctx context.Context, q event.Question) (event.Verdict, error) {
	api := protocolFor(c.settings)
	body, err := json.Marshal(api.request(q))
	if err != nil {
		return "", err
	}
	id := sha256.Sum256(body)
	c.mu.Lock()
	verdict, cached := c.answers[id]
	c.mu.Unlock()
	if cached {
		return verdict, nil
	}
	reply, err := c.post(ctx, api, body)
	if err == nil {
		verdict, err = api.verdict(reply)
	}
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.answers) >= maxCached {
		clear(c.answers)
	}
	c.answers[id] = verdict
	return verdict, nil
}

func (c *Client) post(ctx context.Context, api protocol, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint(c.settings.URL, api.path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := c.authorize(req.Header); err != nil {
		return nil, err
	}
	res, err := c.http.Do(req)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, errors.New("the judge did not answer in time")
	} else if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the judge answered with status %d", res.StatusCode)
	}
	reply, err := safefile.ReadAll(res.Body, maxReply)
	if err != nil {
		return nil, fmt.Errorf("the judge's reply: %w", err)
	}
	return reply, nil
}

// endpoint completes a base URL, of which users write more or less.
func endpoint(base, path string) string {
	base, query, _ := strings.Cut(base, "?")
	base = strings.TrimSuffix(strings.TrimRight(base, "/"), strings.TrimPrefix(path, "/v1"))
	if _, rest, _ := strings.Cut(base, "://"); strings.Contains(rest, "/v1") {
		path = strings.TrimPrefix(path, "/v1")
	}
	return strings.TrimSuffix(base+path+"?"+query, "?")
}

// loopbackOnly keeps a local judge local. Left alone, a name such as
// judge.localhost goes to the environment's proxy, or wherever DNS says.
func loopbackOnly() *http.Transport {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if a, err := host.Parse(address); err != nil || !host.IsLoopback(a.Name) {
			return fmt.Errorf("the judge's name leads to %s, which is not this machine", address)
		}
		return nil
	}}
	return &http.Transport{DialContext: dialer.DialContext, IdleConnTimeout: time.Minute}
}
