package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
)

// A fetcher reads a public document. One that does not exist is empty.
type fetcher func(url string) (document, error)

func newFetcher(ctx context.Context, via http.RoundTripper) fetcher {
	client := http.Client{Transport: via, Timeout: refreshTimeout, CheckRedirect: func(r *http.Request, before []*http.Request) error {
		if len(before) > 3 || r.URL.Scheme != "https" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return func(address string) (d document, _ error) {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return d, err
		}
		response, err := client.Do(r)
		if err != nil {
			return d, err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusInternalServerError {
			return d, fmt.Errorf("%s answered %d", r.URL.Host, response.StatusCode)
		}
		if body, err := safefile.ReadAll(response.Body, maxFile); err == nil && response.StatusCode == http.StatusOK {
			d, _ = parseDocument(body)
		}
		return d, nil
	}
}

// isSafeURL reports whether Cordon may contact an address that server gave it. It must use HTTPS and
// not be on loopback, unless both are on loopback.
func isSafeURL(server, address string) bool {
	from, err1 := url.Parse(server)
	to, err2 := url.Parse(address)
	if err1 != nil || err2 != nil || to.Hostname() == "" {
		return false
	}
	if host.IsLoopback(to.Hostname()) {
		return host.IsLoopback(from.Hostname()) && (to.Scheme == "https" || to.Scheme == "http")
	}
	return to.Scheme == "https"
}

type tokenEndpoint struct {
	url          string
	secretInBody bool
}

// discover finds where an MCP server's tokens are refreshed, by RFC 9728 and RFC 8414. If an issuer
// was recorded at sign-in, the server cannot change it.
func discover(server, issuer string, fetch fetcher) (tokenEndpoint, error) {
	first := func(pointer string, addresses ...string) (d document, err error) {
		for _, address := range slices.Compact(addresses) {
			if d, err = fetch(address); err != nil || get[string](d, pointer) != "" {
				break
			}
		}
		return d, err
	}
	if issuer == "" {
		const resource = "/.well-known/oauth-protected-resource"
		origin, path := splitURL(server)
		d, err := first("/authorization_servers/0", origin+resource+path, origin+resource)
		if err != nil {
			return tokenEndpoint{}, err
		}
		issuer = cmp.Or(get[string](d, "/authorization_servers/0"), origin)
	}
	if !isSafeURL(server, issuer) {
		return tokenEndpoint{}, errors.New("its issuer is not a public https URL")
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	origin, path := splitURL(issuer)
	d, err := first("/token_endpoint", origin+oauth+path, origin+openID+path, origin+path+openID)
	methods := get[[]string](d, "/token_endpoint_auth_methods_supported")
	return tokenEndpoint{
		url:          cmp.Or(get[string](d, "/token_endpoint"), origin+"/token"), // MCP's default
		secretInBody: len(methods) > 0 && !slices.Contains(methods, "client_secret_basic"),
	}, err
}

func splitURL(address string) (origin, path string) {
	u, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	return u.Scheme + "://" + u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
}
