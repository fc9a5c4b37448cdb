package egress

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
)

// A forge keeps logs, archives, releases and LFS objects on other hosts. The proxy allows each request
// that a reply about the workspace's repository names, and nothing else on that host. It sends the
// headers that the reply gave, and none of the client's own.

const maxNamed = 1 << 16

// source is the server whose reply named a request.
type source struct {
	// at is where the repository is. If that host is closed, so is all that it named.
	at host.Address
	// name is the host that replied, and reach is its own.
	name  string
	reach reach
	// secure says that the reply came encrypted, so what it names must be too.
	secure bool
}

func (x *exchange) source() source {
	s := source{x.to, x.to.Name, x.reach, x.scheme == "https"}
	if x.named != nil {
		s.at = x.named.from.at
	}
	return s
}

// namedRequest is a request that a repository's server has named.
type namedRequest struct {
	from source
	// rawPath is the server's own spelling. The client's could carry data.
	rawPath string
	header  http.Header
	// hidden says that header holds a login that the client was not shown.
	hidden  bool
	maxBody int64
	// logins holds the header for each operation, if this is an LFS server's batch request.
	logins map[string]http.Header
}

type namedKey struct {
	method string
	url    urlKey
}

// namedRequests is safe for concurrent use. Its zero value is empty.
type namedRequests struct {
	mu       sync.Mutex
	requests map[namedKey]namedRequest
	// hosts is true for a host at which the proxy must add a hidden login.
	hosts map[host.Address]bool
}

// add reports whether the request is now allowed.
func (ns *namedRequests) add(method string, u url.URL, n namedRequest) bool {
	t, ok := prefixOf(&u)
	if !ok || u.User != nil || t.scheme == "http" && n.from.secure {
		return false
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.hosts == nil {
		ns.hosts = map[host.Address]bool{}
	}
	if ns.requests == nil || len(ns.requests) >= maxNamed {
		ns.requests = map[namedKey]namedRequest{}
	}
	hidden, known := ns.hosts[t.at]
	if !known && len(ns.hosts) >= maxHosts {
		return false
	}
	key := namedKey{method, keyOf(t.scheme, t.at, &u)}
	n.rawPath = u.RawPath
	for operation, login := range ns.requests[key].logins {
		if n.logins != nil && n.logins[operation] == nil {
			n.logins[operation] = login
		}
	}
	ns.requests[key], ns.hosts[t.at] = n, hidden || n.hidden
	return true
}

// find also returns the URL as it was named.
func (ns *namedRequests) find(x *exchange) (namedRequest, url.URL, bool) {
	u, method := *x.URL, x.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if _, known := ns.hosts[x.to]; !known || normalise(&u) != nil {
		return namedRequest{}, u, false
	}
	n, ok := ns.requests[namedKey{method, keyOf(x.scheme, x.to, &u)}]
	u.RawPath = n.rawPath
	return n, u, ok
}

func (ns *namedRequests) addsLogin(to host.Address) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.hosts[to]
}

// repositoryPorts returns the ports on which name serves a named request or a dependency.
func (p *Proxy) repositoryPorts(name string) (ports []int) {
	for _, d := range p.dependencies {
		if d.at.Name == name {
			ports = append(ports, d.at.Port)
		}
	}
	p.named.mu.Lock()
	defer p.named.mu.Unlock()
	for at := range p.named.hosts {
		if at.Name == name {
			ports = append(ports, at.Port)
		}
	}
	return ports
}

// judgeNamed decides on a request, if a reply has named it.
func (p *Proxy) judgeNamed(x *exchange, a access) (isNamed bool, _ *block) {
	n, u, ok := p.named.find(x)
	if !ok || a.viaGateway || a.allowAll && !n.hidden && len(a.credentials) == 0 {
		return false, nil
	}
	if blocked := cmp.Or(p.closed(n.from.at), a.shut(x.to)); blocked != nil {
		return true, blocked
	}
	if x.ContentLength < 0 || x.ContentLength > n.maxBody || x.upgrade != "" {
		return true, &block{rule: RuleNamed, reason: "this request is not the one that the repository's server named"}
	}
	*x.URL, x.named, x.rule, x.reach, x.mustInspect = u, &n, RuleNamed, a.reach, true
	if x.to.Name == n.from.name { // any other host must be public, unless the user has allowed it
		x.reach, x.followsRedirect = max(x.reach, n.from.reach), x.Method == http.MethodGet
	}
	header := n.header
	if n.logins != nil {
		operation, err := ReadLFSBatch(x.Request)
		if header = n.logins[operation]; err != nil || header == nil {
			return true, &block{rule: RuleNamed, reason: "this is no LFS operation that the run has been given a login for"}
		}
		x.rewrite = p.lfsReader(x, operation)
	}
	if n.hidden && !p.confidential(x.route) {
		return true, &block{rule: RuleCredential, reason: "a credential is sent only over HTTPS"}
	}
	x.Header = namedHeader(x.Request, header)
	if n.hidden || n.logins != nil || len(a.credentials) > 0 {
		x.mask = p.secrets().withAuthorization(header)
	}
	return true, nil
}

func namedHeader(r *http.Request, given http.Header) http.Header {
	h := http.Header{"User-Agent": {"cordon"}, "Accept-Encoding": {plainCoding(r.Header)}}
	switch r.Method {
	case http.MethodPost:
		h["Accept"], h["Content-Type"] = []string{lfsType}, []string{lfsType}
	case http.MethodPut:
		h.Set("Content-Type", "application/octet-stream")
	}
	for name, values := range given {
		h[name] = slices.Clone(values)
	}
	return h
}

// noteRedirect allows the download to which a reply leads. On the same host, the Scope judges it.
func (p *Proxy) noteRedirect(x *exchange, r *http.Response) {
	if !x.followsRedirect || r.StatusCode/100 != 3 {
		return
	}
	u, err := x.URL.Parse(r.Header.Get("Location"))
	if err != nil || p.secrets().text(u.String()) != u.String() {
		return
	}
	if at, err := addressOf(u); err == nil && at != x.to {
		p.named.add(http.MethodGet, *u, namedRequest{from: x.source()})
	}
}
