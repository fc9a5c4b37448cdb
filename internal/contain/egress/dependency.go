package egress

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/contain/egress/gitfetch"
)

// Dependency is a git repository that may be fetched with no credential, though its host is closed.
// Its server may be a stranger's, so the proxy writes each request itself.
type Dependency struct {
	URL *url.URL
	// IsArchive says that URL is one file to download, and not a repository.
	IsArchive bool
	// Confirm is called once, before the first request. It reports whether the user named the
	// dependency, and not an earlier run, and returns the commits that they named.
	Confirm func() (commits []string, ok bool)
}

const (
	// maxFetchRequests bounds, for each dependency, what a client can signal by its choice of requests.
	maxFetchRequests = 100
	maxFetchRequest  = 8 << 20
)

type dependency struct {
	urlPrefix
	isArchive bool
	confirmed func() bool
	ids       sync.Map // that the user or the server named
	requests  atomic.Int32
}

func newDependencies(all []Dependency) (made []*dependency) {
	for _, given := range all {
		u := *given.URL
		t, ok := prefixOf(&u)
		if !ok {
			continue
		}
		d := &dependency{urlPrefix: t, isArchive: given.IsArchive}
		d.confirmed = sync.OnceValue(func() bool {
			commits, ok := given.Confirm()
			d.learn(commits)
			return ok
		})
		made = append(made, d)
	}
	return made
}

func (d *dependency) learn(ids []string) {
	for _, id := range ids {
		d.ids.Store(id, true)
	}
}

func (d *dependency) knows(id string) bool {
	_, ok := d.ids.Load(id)
	return ok
}

const listRefs, uploadPack = "/info/refs", "/git-upload-pack"

// service returns the part of x's path that follows d's, if x is a request to fetch d.
func (d *dependency) service(x *exchange) (_ string, ok bool) {
	rest, ok := strings.CutPrefix(x.URL.Path, strings.TrimSuffix(d.path, ".git"))
	rest = strings.TrimPrefix(rest, ".git")
	switch request := x.Method + " " + rest + "?" + x.URL.RawQuery; {
	case !ok || !d.serves(x.route):
		return "", false
	case d.isArchive:
		return "", request == "GET ?"
	default:
		return rest, request == "GET "+listRefs+"?service=git-upload-pack" || request == "POST "+uploadPack+"?"
	}
}

// judgeDependency decides on a request, if it fetches a dependency.
func (p *Proxy) judgeDependency(x *exchange, a access) (isFetch bool, _ *block) {
	if x.Header["Authorization"] != nil && slices.ContainsFunc(a.credentials, func(c Credential) bool { return c.Allow && c.Scope == nil }) {
		return false, nil // the user has given a token for the whole host
	}
	for _, d := range p.dependencies {
		if service, ok := d.service(x); ok {
			if blocked := p.closed(x.to); blocked != nil {
				return true, blocked
			}
			return true, d.prepare(x, service)
		}
	}
	return false, nil
}

func (d *dependency) prepare(x *exchange, service string) *block {
	refuse := func(reason string) *block { return &block{RuleDependency, reason, allow(x.to)} }
	if !d.confirmed() {
		return refuse("no commit of the user's names this git dependency, so a run may have added it")
	}
	given := x.Header
	x.Header = http.Header{"User-Agent": {"git/cordon"}, "Accept-Encoding": {"identity"}}
	if given.Get("Git-Protocol") == "version=2" {
		x.Header.Set("Git-Protocol", "version=2")
	}
	x.URL.Path, x.URL.RawPath, x.rule, x.mustInspect = d.path+service, "", RuleDependency, true
	query := gitfetch.Query{ListsRefs: service == listRefs}
	if service == uploadPack {
		var body []byte
		decoded, err := hop.Decompress(x.Body, hop.Coding(given))
		if err == nil {
			body, err = io.ReadAll(x.memory.Count(io.LimitReader(decoded, maxFetchRequest)))
		}
		if err != nil {
			return malformed(err)
		}
		if string(body) == "0000" { // git's probe before a large request
			query.Answer = "0000"
		} else if query, err = gitfetch.Clean(string(body), d.knows); err != nil {
			return refuse("this git dependency can only be fetched, and " + err.Error())
		}
		x.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		x.Header.Set("Accept", uploadPackResult)
		setBody(x.Request, []byte(query.Body))
	} else {
		x.Body, x.ContentLength, x.TransferEncoding = http.NoBody, 0, nil
	}
	if x.fetchAnswer = query.Answer; query.Answer == "" && d.requests.Add(1) > maxFetchRequests {
		return refuse("this git dependency has been asked too often in one run")
	}
	if query.ListsRefs {
		x.observer = func(*http.Response) func([]byte) {
			return func(body []byte) { d.learn(gitfetch.Advertised(string(body))) }
		}
	}
	return nil
}

const uploadPackResult = "application/x-git-upload-pack-result"

// answerFetch reports whether the proxy has answered a step of a fetch itself.
func (x *exchange) answerFetch(w http.ResponseWriter) bool {
	if x.fetchAnswer != "" {
		w.Header().Set("Content-Type", uploadPackResult)
		io.WriteString(w, x.fetchAnswer)
	}
	return x.fetchAnswer != ""
}
