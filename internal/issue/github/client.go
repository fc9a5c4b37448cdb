// Package github is a small client of GitHub's REST API, for one repository,
// and the webhook events that start a workflow. It works with Enterprise Server.
package github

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
	"strconv"
	"strings"
	"time"
)

const (
	attempts       = 3
	requestTimeout = 10 * time.Second
	maxReply       = 32 << 20
	maxPages       = 30
)

// errTooMany is the error for a list of more than 3,000 items.
var errTooMany = fmt.Errorf("the list has more than %d pages", maxPages)

// Client calls the API. It is not safe for concurrent use.
type Client struct {
	// API is the base URL; empty for github.com's.
	API, Token string
	// Repository is OWNER/NAME.
	Repository string
	// MaxWait limits the total wait for rate limits and retries. A wait that would exceed it fails at
	// once.
	MaxWait time.Duration
	// Sleep replaces time.Sleep.
	Sleep func(time.Duration)
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
}

// Error is an unsuccessful response.
type Error struct {
	Status  int
	Message string
	// limited marks a rate limit, and wait is how long it lasts.
	limited bool
	wait    time.Duration
}

func (e *Error) Error() string {
	if e.limited {
		return fmt.Sprintf("GitHub's rate limit is reached for another %s", e.wait.Round(time.Second))
	}
	return strings.TrimSuffix(fmt.Sprintf("GitHub answered %d: %.300s", e.Status, e.Message), ": ")
}

// HasStatus reports whether err is a reply with that status, other than a rate limit.
func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Status == status && !e.limited
}

// IsDenied reports whether err is how GitHub answers a token that may not look.
func IsDenied(err error) bool {
	return HasStatus(err, http.StatusForbidden) || HasStatus(err, http.StatusNotFound)
}

type request struct {
	method, url, accept string
	body                []byte
}

func (c *Client) request(method, path string) request {
	base := strings.TrimRight(cmp.Or(c.API, "https://api.github.com"), "/")
	return request{method: method, url: base + "/repos/" + c.Repository + path, accept: "application/vnd.github+json"}
}

// do sends a request, and retries after a rate limit or a transient failure. It does not repeat a POST
// that may have arrived.
func (c *Client) do(ctx context.Context, r request) (body []byte, header http.Header, err error) {
	if c.Token == "" {
		return nil, nil, errors.New("GITHUB_TOKEN is not set")
	}
	for attempt := 1; ; attempt++ {
		if body, header, err = c.once(ctx, r); err == nil {
			return body, header, nil
		}
		wait := time.Duration(attempt) * 500 * time.Millisecond
		switch reply, answered := errors.AsType[*Error](err); {
		case answered && reply.limited:
			wait = reply.wait
		case answered && reply.Status < 500, r.method == http.MethodPost:
			return nil, nil, err
		}
		if attempt == attempts || wait > c.MaxWait || ctx.Err() != nil {
			return nil, nil, err
		}
		if c.MaxWait -= wait; c.Sleep != nil {
			c.Sleep(wait)
		} else {
			time.Sleep(wait)
		}
	}
}

func (c *Client) once(ctx context.Context, r request) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, nil, errors.New("GITHUB_API_URL is not a URL")
	}
	req.Header.Set("Accept", r.accept)
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("User-Agent", "cordon")
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Transport: c.Transport, Timeout: requestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > 3 || !sameOrigin(next.URL, req.URL) || next.Method != req.Method {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err == nil && response.StatusCode/100 != 2 {
		err = failure(response, body)
	}
	return body, response.Header, err
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

func failure(response *http.Response, body []byte) *Error {
	var reply struct {
		Message string
		Errors  []struct{ Message string }
	}
	json.Unmarshal(body, &reply) // a proxy's error page is not JSON
	e, header := &Error{Status: response.StatusCode, Message: reply.Message}, response.Header
	for _, detail := range reply.Errors {
		e.Message += "; " + detail.Message
	}
	if e.Status != http.StatusForbidden && e.Status != http.StatusTooManyRequests {
		return e
	}
	seconds, noSeconds := strconv.ParseUint(header.Get("Retry-After"), 10, 32)
	date, noDate := http.ParseTime(header.Get("Retry-After"))
	reset, noReset := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	switch {
	case noSeconds == nil:
		e.limited, e.wait = true, time.Duration(seconds)*time.Second
	case noDate == nil:
		e.limited, e.wait = true, max(time.Until(date), time.Second)
	case noReset == nil && header.Get("X-Ratelimit-Remaining") == "0":
		e.limited, e.wait = true, max(time.Until(time.Unix(reset, 0)), time.Second)
	case e.Status == http.StatusTooManyRequests || strings.Contains(strings.ToLower(e.Message), "rate limit"):
		e.limited, e.wait = true, time.Minute // what GitHub asks for when it names no time
	}
	return e
}

// call sends fields, unless there are none, and decodes the reply.
func call[T any](ctx context.Context, c *Client, method, path string, fields map[string]any) (reply T, err error) {
	r := c.request(method, path)
	if fields != nil {
		if r.body, err = json.Marshal(fields); err != nil {
			return reply, err
		}
	}
	body, _, err := c.do(ctx, r)
	if err == nil {
		err = decode(body, &reply)
	}
	return reply, err
}

func decode[T any](body []byte, into *T) error {
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("GitHub's reply cannot be read: %w", err)
	}
	return nil
}

// list fetches the pages of a list. It stops early if enough, which may be nil, returns true.
func list[T any](ctx context.Context, c *Client, path string, query url.Values, enough func([]T) bool) (all []T, err error) {
	r := c.request(http.MethodGet, path+"?per_page=100&"+query.Encode())
	for range maxPages {
		var page []T
		body, header, err := c.do(ctx, r)
		if err == nil {
			err = decode(body, &page)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		if r.url, err = nextPage(r.url, header); err != nil || r.url == "" || enough != nil && enough(all) {
			return all, err
		}
	}
	return nil, errTooMany
}

func nextPage(current string, header http.Header) (string, error) {
	for link := range strings.SplitSeq(header.Get("Link"), "<") {
		if address, rel, _ := strings.Cut(link, ">"); strings.Contains(rel, `rel="next"`) {
			here, _ := url.Parse(current)
			next, err := here.Parse(address)
			if err != nil || !sameOrigin(here, next) {
				return "", errors.New("the link to the next page leads to another server")
			}
			return next.String(), nil
		}
	}
	return "", nil
}
