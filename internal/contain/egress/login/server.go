package login

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Server is an MCP server that the user has signed in to.
type Server struct {
	*Login
	Name string
	URL  *url.URL
}

// layout says where an agent's file has each part of a sign-in, from the entry's root.
type layout struct {
	entries                            string
	name, url, access, refresh, expiry string
	client, secret, issuer, tokenURL   string
	// copied lists the members that the agent gets unchanged.
	copied []string
}

var layouts = map[string]layout{
	"claude": {
		entries: "/mcpOAuth", name: "/serverName", url: "/serverUrl", access: "/accessToken", refresh: "/refreshToken", expiry: "/expiresAt",
		client: "/clientId", secret: "/clientSecret", issuer: "/discoveryState/authorizationServerUrl", copied: []string{"serverName", "serverUrl", "clientId", "scope"},
	},
	"codex": {
		name: "/server_name", url: "/server_url", access: "/access_token", refresh: "/refresh_token", expiry: "/expires_at",
		client: "/client_id", secret: "/client_secret", issuer: "/issuer",
	},
	"gemini": {
		name: "/serverName", url: "/mcpServerUrl", access: "/token/accessToken", refresh: "/token/refreshToken", expiry: "/token/expiresAt",
		client: "/clientId", tokenURL: "/tokenUrl", copied: []string{"serverName", "mcpServerUrl", "clientId"},
	},
}

// OpenServers reads an agent's sign-ins to MCP servers. clientSecret gives the one
// that the user's settings hold for a server, if any. A server's URL is nil if the
// file does not say where its token may go.
func OpenServers(agent, path string, clientSecret func(server string) string) ([]Server, error) {
	d, err := readDocument(path)
	if errors.Is(err, errBlank) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	format := layouts[agent]
	keys := slices.Sorted(maps.Keys(get[map[string]any](d, format.entries)))
	for i := range get[[]any](d, format.entries) {
		keys = append(keys, get[string](d, "/"+strconv.Itoa(i)+format.name))
	}
	var servers []Server
	for _, key := range keys {
		s := signIn{layout: format, agent: agent, key: key}
		name := s.text(d, s.name)
		s.address, s.settingsSecret = s.text(d, s.url), clientSecret(name)
		if l := newLogin("the sign-in to the MCP server "+name, path, s, d); l != nil {
			var u *url.URL
			if isSafeURL(s.address, s.address) {
				u, _ = url.Parse(s.address)
			}
			servers = append(servers, Server{l, name, u})
		}
	}
	return servers, nil
}

// signIn is one entry of such a file.
type signIn struct {
	layout
	agent, key              string
	address, settingsSecret string
}

// root finds the entry anew in each document, since a list may be reordered.
func (s signIn) root(d document) string {
	for i := range get[[]any](d, s.entries) {
		if root := "/" + strconv.Itoa(i); get[string](d, root+s.name) == s.key {
			return root
		}
	}
	return s.entries + "/" + escapePointer(s.key)
}

func escapePointer(name string) string {
	return strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}

func (s signIn) text(d document, part string) string {
	if part == "" {
		return ""
	}
	return get[string](d, s.root(d)+part)
}

func (s signIn) clientSecret(d document) string {
	return cmp.Or(s.text(d, s.secret), get[string](d, "/mcpOAuthClientConfig/"+escapePointer(s.key)+"/clientSecret"), s.settingsSecret)
}

func (s signIn) read(d document) tokens {
	return tokens{
		access: s.text(d, s.access), refresh: s.text(d, s.refresh), expiry: d.timeAt(s.root(d)+s.expiry, time.Millisecond),
		account: s.text(d, s.url), // a token for another address must not go to this one
	}
}

func (s signIn) request(d document, t tokens, fetch fetcher) (*http.Request, error) {
	endpoint := tokenEndpoint{url: s.text(d, s.tokenURL), secretInBody: true}
	if endpoint.url == "" {
		var err error
		if endpoint, err = discover(s.address, s.text(d, s.issuer), fetch); err != nil {
			return nil, err
		}
	}
	client, secret := s.text(d, s.client), s.clientSecret(d)
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {t.refresh}, "resource": {s.address}}
	if secret == "" || endpoint.secretInBody {
		form.Set("client_id", client)
	}
	if secret != "" && endpoint.secretInBody {
		form.Set("client_secret", secret)
	}
	r, err := postForm(endpoint.url, form)
	if err != nil || !isSafeURL(s.address, endpoint.url) {
		return nil, errors.New("its token endpoint is not a public https URL")
	}
	if secret != "" && !endpoint.secretInBody {
		r.SetBasicAuth(client, secret)
	}
	return r, nil
}

func (s signIn) changes(d document, g tokenResponse) map[string]any {
	root := s.root(d)
	return map[string]any{root + s.access: g.Access, root + s.refresh: g.Refresh, root + s.expiry: g.expiry.UnixMilli()}
}

func (s signIn) locks(path string) (refresh, write locks) {
	dir := filepath.Dir(path)
	switch s.agent {
	case "claude":
		_, write = claude{}.locks(path)
		name := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(s.key, "_")
		refresh.folders = []string{filepath.Join(dir, "mcp-refresh-"+name+".lock.lock")}
	case "codex":
		refresh.files = []string{filepath.Join(dir, "mcp-oauth-locks", fmt.Sprintf("%x.lock", sha256.Sum256([]byte(s.key))))}
		write.files = []string{filepath.Join(dir, "mcp-oauth-locks", "file-store.lock")}
	}
	return refresh, write
}

// mask gives a File that holds only this entry, under its key.
func (s signIn) mask(d document, key string) Masked {
	access, entry := placeholder(key, s.agent+" "+s.key), d.pick(s.root(d), s.copied...)
	token := entry
	if s.agent == "gemini" {
		token = map[string]any{"tokenType": "Bearer"}
		entry["token"] = token
	}
	last := func(pointer string) string { return pointer[strings.LastIndexByte(pointer, '/')+1:] }
	token[last(s.access)], token[last(s.expiry)] = access, farFuture*1000
	return Masked{Placeholder: access, File: map[string]any{s.key: entry}}
}
