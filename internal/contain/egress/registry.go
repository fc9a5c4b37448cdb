package egress

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
)

// Bounds on what a request to a registry can carry.
const (
	maxRegistryPath   = 512
	maxRegistryQuery  = 256
	maxRegistryHeader = 256
)

// urlPrefix is all URLs below one folder.
type urlPrefix struct {
	scheme string
	at     host.Address
	path   string // with no final slash
}

func prefixOf(u *url.URL) (urlPrefix, bool) {
	at, err := addressOf(u)
	ok := err == nil && normalise(u) == nil
	return urlPrefix{u.Scheme, at, strings.TrimSuffix(u.Path, "/")}, ok
}

func (t urlPrefix) serves(dest route) bool {
	return t.scheme == dest.scheme && covers(host.Pattern{Address: t.at}, dest.to)
}

func (t urlPrefix) holds(x *exchange) bool {
	return t.serves(x.route) && strings.HasPrefix(x.URL.Path+"/", t.path+"/")
}

// registry is one that the user's toolchains download from.
type registry struct {
	urlPrefix
	user   *url.Userinfo
	sparse bool // cargo's
}

// bearerUser marks a registry's URL whose password is a whole Authorization header.
const bearerUser = "!header"

// WithAuthorization returns a registry's URL, for Config.Registries, with the
// value of the header that its requests need.
func WithAuthorization(address, header string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	if header == "" {
		return address
	}
	user := url.UserPassword(bearerUser, header)
	if decoded, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(header, "Basic ")); err == nil && strings.HasPrefix(header, "Basic ") {
		name, password, _ := strings.Cut(string(decoded), ":")
		user = url.UserPassword(name, password)
	}
	return scheme + "://" + user.String() + "@" + rest
}

// mayServe reports whether a host could have to do with a registry, without
// listing the registries: that can take seconds.
func (p *Proxy) mayServe(name string) bool {
	return p.config.IsRegistry == nil || p.config.ProbeRegistries || p.registries.ports(nil, name) != nil || p.config.IsRegistry(name)
}

// download describes a request that is allowed as a read from a registry.
type download struct {
	registry registry
	below    bool   // the URL lies under the registry's own
	exact    bool   // the registry named this very URL
	asked    urlKey // what the client first asked for, before any redirect
	probing  bool   // the proxy itself is asking
}

// urlKey is the hash of a URL, which bounds the memory that each takes.
type urlKey [16]byte

func keyOf(scheme string, at host.Address, u *url.URL) urlKey {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %s", scheme, at, u.Path, u.RawQuery))
	return urlKey(sum[:16])
}

// registries holds the user's registries and the download URLs that they have named.
type registries struct {
	urls   func() []string
	budget *budget
	probes sync.Map // urlPrefix to *sync.Once

	mu       sync.Mutex
	links    map[urlKey]link
	prefixes map[urlPrefix]registry // download folders, and who named each
	hosts    map[host.Address]bool
}

// link is a URL that a registry pointed to.
type link struct {
	from  *registry
	asked urlKey // set for a redirect
}

func newRegistries(urls func() []string) *registries {
	return &registries{urls: urls, budget: newBudget(), links: map[urlKey]link{}, prefixes: map[urlPrefix]registry{}, hosts: map[host.Address]bool{}}
}

// configured lists the user's registries, the deepest first.
func (rs *registries) configured() (all []registry) {
	if rs.urls == nil {
		return nil
	}
	for _, address := range rs.urls() {
		address, sparse := strings.CutPrefix(address, "sparse+")
		if u, err := url.Parse(address); err == nil {
			if t, ok := prefixOf(u); ok {
				all = append(all, registry{t, u.User, sparse})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b registry) int { return len(b.path) - len(a.path) })
	return all
}

// registryPorts returns the ports on which name serves a registry or its downloads. It probes the
// registries if there are none, or if wanted is neither 0 nor among them.
func (p *Proxy) registryPorts(name string, wanted int) []int {
	if !p.mayServe(name) {
		return nil
	}
	all := p.registries.configured()
	ports := p.registries.ports(all, name)
	if (ports == nil || wanted != 0 && !slices.Contains(ports, wanted)) && p.probe(all) {
		ports = p.registries.ports(all, name)
	}
	return ports
}

func (rs *registries) ports(all []registry, name string) (ports []int) {
	add := func(at host.Address) {
		if covers(host.Pattern{Address: at}, host.Address{Name: name, Port: at.Port}) {
			ports = append(ports, at.Port)
		}
	}
	for _, r := range all {
		add(r.at)
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for at := range rs.hosts {
		add(at)
	}
	return ports
}

func (rs *registries) find(all []registry, x *exchange) *download {
	key := keyOf(x.scheme, x.to, x.URL)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var d *download
	if l, ok := rs.links[key]; ok {
		d = &download{registry: *l.from, exact: true, asked: l.asked}
	}
	if i := slices.IndexFunc(all, func(r registry) bool { return r.holds(x) }); i >= 0 {
		if d == nil {
			d = &download{asked: key}
		}
		d.registry, d.below = all[i], true
	}
	for t, from := range rs.prefixes {
		if d == nil && t.holds(x) {
			d = &download{registry: from, asked: key}
		}
	}
	return d
}

// judgeDownload lets a request pass if it only reads from a registry.
func (p *Proxy) judgeDownload(x *exchange, a access) *block {
	if !p.mayServe(x.to.Name) {
		return a.outsideRules(x)
	}
	all := p.registries.configured()
	d := p.registries.find(all, x)
	if d == nil && p.probe(all) {
		d = p.registries.find(all, x)
	}
	refuse := func(reason string) *block { return &block{RuleRegistry, reason, allowRequest(x)} }
	switch {
	case d == nil && (a.needsApproval || a.policyBroken || a.allowsAny() || !slices.Contains(p.registries.ports(all, x.to.Name), x.to.Port)):
		return a.outsideRules(x)
	case d == nil:
		return refuse("only a package registry's own files may be read from this host")
	case x.Method != http.MethodGet && x.Method != http.MethodHead || x.ContentLength != 0 || x.upgrade != "":
		return refuse("a package registry is read-only")
	case !d.exact && (len(x.URL.EscapedPath())-len(d.registry.path) > maxRegistryPath || len(x.URL.RawQuery) > maxRegistryQuery):
		return refuse("the URL is too long for a package")
	case !d.exact && !d.below && x.URL.RawQuery != "":
		return refuse("a package's download takes no query")
	}
	x.download, x.rule, x.reach = d, RuleRegistry, a.reach
	// Only a host that the user configured may have a private address. A download host may not.
	for _, r := range all {
		if covers(host.Pattern{Address: r.at}, x.to) {
			x.reach = max(x.reach, reachOf(host.Pattern{Address: r.at}))
		}
	}
	return nil
}

// prepareDownload leaves a request only the headers that a download needs.
func (p *Proxy) prepareDownload(x *exchange, a access) *block {
	d, given := x.download, x.Header
	own := d.registry.serves(x.route)
	x.Header = http.Header{"User-Agent": {"cordon"}, "Accept-Encoding": {plainCoding(given)}}
	var kept []string
	if own {
		kept = []string{"Accept"}
		if !a.narrowed {
			kept = append(kept, "User-Agent", "Range", "If-Range", "Cache-Control")
		}
		// After a 304 the proxy would not see the links that the client is about to follow.
		if !a.narrowed && !listsDownloads(x) {
			kept = append(kept, "If-None-Match", "If-Modified-Since")
		}
	}
	for _, name := range kept {
		if value := given.Get(name); value != "" && len(value) <= maxRegistryHeader {
			x.Header.Set(name, value)
		}
	}
	for _, name := range []string{"Authorization", "Private-Token", "Job-Token", "X-Api-Key"} {
		if value := given.Get(name); value != "" && len(a.credentials) > 0 { // the broker has filled it in
			x.Header.Set(name, value)
		}
	}
	if user := d.registry.user; own && user != nil && x.Header["Authorization"] == nil {
		if !p.confidential(x.route) {
			return &block{rule: RuleCredential, reason: "the registry's password is sent only over HTTPS"}
		}
		x.Header.Set("Authorization", basic(login(user)))
		if token, _ := user.Password(); user.Username() == bearerUser {
			x.Header.Set("Authorization", token)
			user = url.User(token[strings.IndexByte(token, ' ')+1:])
		}
		x.mask = x.mask.withLogin(user)
	}
	if d.below {
		x.observer = func(r *http.Response) func([]byte) { return p.registries.linkReader(x, r) }
	}
	return nil
}

// fetch sends a download. In a narrowed session, a name that matches no package is charged to the
// budget, because it may carry data.
func (rs *registries) fetch(x *exchange, narrowed bool, out *connPool) (*http.Response, error) {
	d := x.download
	if narrowed && !d.exact {
		settle, ok := rs.budget.reserve(d.asked)
		if !ok {
			return nil, &block{RuleRegistry, "this session has read both untrusted text and private data, and has asked for too many packages that do not exist", allowSending(x.to)}
		}
		defer settle()
	}
	response, err := out.send(x.Request, x.route)
	if err != nil {
		return nil, err
	}
	// A server ignores a query that it does not know, so success proves nothing.
	if status := response.StatusCode; (status/100 == 2 || status == http.StatusNotModified) && (d.exact || x.URL.RawQuery == "") {
		rs.budget.found(d.asked)
	} else if status/100 == 3 {
		rs.addRedirect(x, response.Header.Get("Location"))
	}
	return response, nil
}
