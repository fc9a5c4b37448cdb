package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/cordon/cordon/internal/adapter/sse"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	jsonType      = "application/json"
	streamType    = "text/event-stream"
)

// Endpoint is a server that speaks Streamable HTTP.
type Endpoint struct {
	url    *url.URL
	header http.Header
	client *http.Client
}

// NewEndpoint returns the server at address. Header goes along with every request.
func NewEndpoint(address string, header http.Header) (*Endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("the server's URL must start with http:// or https:// and a host")
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: 30 * time.Second,
	}
	return &Endpoint{url: u, header: header, client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}}, nil
}

// checkRedirect keeps the user's headers and calls from going to another server.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if first := via[0]; req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host || req.Method != first.Method || len(via) > 5 {
		return fmt.Errorf("it redirects to %s://%s: give the final URL", req.URL.Scheme, req.URL.Host)
	}
	return nil
}

func (e *Endpoint) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, e.url.String(), bytes.NewReader(body))
	if err == nil {
		req.Header = header.Clone()
		maps.Copy(req.Header, e.header)
		var resp *http.Response
		if resp, err = e.client.Do(req); err == nil {
			return resp, nil
		}
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok { // the URL may hold a key
		err = quoting.Err
	}
	return nil, fmt.Errorf("no answer from %s: %w", e.url.Host, err)
}

func mediaType(h http.Header) string {
	name, _, _ := mime.ParseMediaType(h.Get("Content-Type"))
	return name
}

func readBody(r io.Reader) (value, error) {
	body, err := io.ReadAll(io.LimitReader(r, maxMessage+1))
	if len(body) > maxMessage {
		return nil, errTooLarge
	}
	return trimmed(body), err
}

// readEvents calls each with the complete events of a stream, until it returns false.
func readEvents(r io.Reader, each func(sse.Event) bool) error {
	for in := bufio.NewReader(r); ; {
		switch e, err := sse.Read(in, maxMessage); {
		case err == io.EOF || e.Truncated:
			return nil
		case err == sse.ErrTooLarge:
			return errTooLarge
		case err != nil:
			return err
		case (e.Data != nil || e.Other != nil) && !each(e):
			return nil
		}
	}
}

// encodeEvent normalises line endings, so that every client splits the stream as the proxy did.
func encodeEvent(e sse.Event) (out []byte) {
	for _, line := range e.Other {
		out = fmt.Appendf(out, "%s\n", line)
	}
	if e.Data != nil {
		out = fmt.Appendf(out, "data: %s\n", []byte(oneLine(e.Data)))
	}
	return append(out, '\n')
}
