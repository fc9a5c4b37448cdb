// Package github limits a GitHub token to everyday work in one repository: git
// and LFS over HTTPS, and the REST and GraphQL calls behind gh's commands for
// pull requests and issues. Reads of anything else that is public go out
// without the token, and all other requests are refused.
package github

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/forge"
)

const maxBody = 2 << 20

// Config names the repository and its server.
type Config struct {
	Repository string // OWNER/NAME
	Server     string // the web and git base; empty for https://github.com
	API        string // the REST base; empty for the server's usual one
	ReadOnly   bool
	// Withheld is the number of an issue or pull request whose text may not be read, or 0.
	Withheld int
}

// Repository is an egress.Scope. It is safe for concurrent use.
type Repository struct {
	owner, name  string
	readOnly     bool
	withheld     int
	web          base
	api, graphQL base

	mu    sync.Mutex
	known map[string]bool // ids of objects that responses showed to be in this repository
}

// base is a host and the segments that its paths begin with.
type base struct {
	at   host.Address
	path string
}

// Scope returns the scope of one repository.
func Scope(config Config) (*Repository, error) {
	owner, name, _ := strings.Cut(strings.TrimSuffix(config.Repository, ".git"), "/")
	if !isName(owner) || !isName(name) {
		return nil, fmt.Errorf("%q is not a GitHub repository: write OWNER/NAME", config.Repository)
	}
	server := strings.TrimSuffix(cmp.Or(config.Server, "https://github.com"), "/")
	web, err := parseBase(server)
	if err != nil {
		return nil, err
	}
	usual := server + "/api/v3"
	if web.at.Name == "github.com" || strings.HasSuffix(web.at.Name, ".ghe.com") {
		usual = "https://api." + web.at.Name
	}
	api, err := parseBase(cmp.Or(config.API, usual))
	if err != nil {
		return nil, err
	}
	graphQL := base{api.at, strings.TrimSuffix(api.path, "/v3") + "/graphql"}
	return &Repository{
		owner: owner, name: name, readOnly: config.ReadOnly, withheld: config.Withheld,
		web: web, api: api, graphQL: graphQL, known: map[string]bool{},
	}, nil
}

func isName(s string) bool {
	return strings.Trim(s, ".") != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

func parseBase(address string) (base, error) {
	u := host.SplitURL(address)
	at, err := u.Address()
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return base{}, fmt.Errorf("the GitHub server %q needs an http or https URL", u.Authority)
	}
	return base{at, strings.TrimSuffix(u.Rest, "/")}, nil
}

// below returns the part of a URL under b.
func (b base) below(u *url.URL) (*url.URL, bool) {
	at, err := host.SplitURL(u.Scheme + "://" + u.Host).Address()
	rest, ok := strings.CutPrefix(u.EscapedPath(), b.path)
	same := at == b.at || at.Port == b.at.Port && host.IsLoopback(at.Name) && host.IsLoopback(b.at.Name)
	if err != nil || !same || !ok || rest != "" && rest[0] != '/' {
		return nil, false
	}
	return withPath(u, rest), true
}

func withPath(u *url.URL, escaped string) *url.URL {
	path, _ := url.PathUnescape(escaped)
	return &url.URL{Path: path, RawPath: escaped, RawQuery: u.RawQuery}
}

// cutSegment takes the first segment, still escaped, off a path.
func cutSegment(u *url.URL) (string, *url.URL) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	return first, withPath(u, "/"+rest)
}

// Hosts returns the hosts that the token is for.
func (s *Repository) Hosts() host.List {
	if s.web.at == s.api.at {
		return host.List{{Address: s.web.at}}
	}
	return host.List{{Address: s.web.at}, {Address: s.api.at}}
}

// Check implements egress.Scope.
func (s *Repository) Check(r *http.Request) (egress.Permit, error) {
	permit, err := s.check(r)
	if err == nil && permit.Anonymous && s.withheld != 0 {
		err = notAllowed(r) // a page, or a search, could show the withheld text
	}
	if err != nil {
		return egress.Permit{}, fmt.Errorf("the GitHub token is limited to everyday work in %s/%s, and %w", s.owner, s.name, err)
	}
	return permit, nil
}

func (s *Repository) check(r *http.Request) (egress.Permit, error) {
	if isRead(r) && r.ContentLength != 0 {
		return egress.Permit{}, errors.New("a read takes no body")
	}
	if u, ok := s.graphQL.below(r.URL); ok && u.Path == "" {
		return s.checkGraphQL(r)
	}
	// With one base for both, git's paths are the ones that can be told apart.
	web, onWeb := s.web.below(r.URL)
	if u, ok := s.api.below(r.URL); ok && (s.api != s.web || !isGitPath(web)) {
		permit, err := s.checkREST(r, u)
		permit.Rewrite = s.redactor(nil)
		return permit, err
	}
	if onWeb {
		return s.checkGit(r, web)
	}
	return egress.Permit{}, notAllowed(r)
}

func (s *Repository) is(owner, name string) bool {
	return isName(owner) && isName(name) && strings.EqualFold(owner, s.owner) && strings.EqualFold(name, s.name)
}

func (s *Repository) remember(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.known[id] = true
}

func (s *Repository) knows(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known[id]
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func notAllowed(r *http.Request) error {
	return fmt.Errorf("%s %s is not part of that", r.Method, r.URL.EscapedPath())
}

var errReadOnly = forge.ErrReadOnly

// object is a JSON object of any shape.
type object = map[string]any

// readJSON decodes a request's body, and replaces it with what was decoded, so
// that the server cannot read a repeated key or trailing text differently.
func readJSON(r *http.Request) (body object, err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxBody))
	decoder.UseNumber()
	if r.Header.Get("Content-Encoding") != "" || r.URL.RawQuery != "" || decoder.Decode(&body) != nil || body == nil {
		return nil, errors.New("this request needs one JSON object of at most 2 MiB, and no query")
	}
	r.Header.Set("Content-Type", "application/json; charset=utf-8")
	return body, writeJSON(r, body)
}

func writeJSON(r *http.Request, body object) error {
	data, err := json.Marshal(body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(data)), int64(len(data)), nil
	return err
}
