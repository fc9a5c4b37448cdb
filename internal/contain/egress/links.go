package egress

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/host"
)

// A registry may keep its files on other hosts. The proxy allows those URLs that the registry itself
// names, and never those that a package's author can write:
//
//   - a redirect, or a file on a Python index page, opens that one URL;
//   - cargo's config.json, and the index page of pip itself, open a folder;
//   - npm's "tarball", which an author may set, counts only on the registry's own host.

const (
	maxLinks     = 1 << 18
	maxHosts     = 256
	probeTimeout = 5 * time.Second
)

func (rs *registries) addLink(u *url.URL, l link) {
	t, ok := prefixOf(u)
	if !ok || t.scheme == "http" && l.from.scheme == "https" {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.links) >= maxLinks {
		clear(rs.links)
	}
	if rs.hosts[t.at] || len(rs.hosts) < maxHosts {
		rs.links[keyOf(t.scheme, t.at, u)], rs.hosts[t.at] = l, true
	}
}

func (rs *registries) addPrefix(u *url.URL, from registry) {
	t, ok := prefixOf(u)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if ok && len(rs.prefixes) < maxHosts && (t.scheme == "https" || from.scheme == "http") {
		rs.prefixes[t], rs.hosts[t.at] = from, true
	}
}

func (rs *registries) addRedirect(x *exchange, location string) {
	u, err := x.URL.Parse(location)
	if err != nil || location == "" {
		return
	}
	// An open redirect leads wherever the client's own URL says.
	at, err := addressOf(u)
	clientChose := x.URL.RawQuery != "" && !x.download.exact || at != x.to && strings.Contains(strings.ToLower(x.URL.Path), at.Name)
	if err == nil && !clientChose {
		from := x.download.registry
		rs.addLink(u, link{&from, x.download.asked})
	}
}

// listsDownloads reports whether a request is for a document that names download hosts.
func listsDownloads(x *exchange) bool { return isCargoConfig(x) || pythonProject(x, true) != "" }

func isCargoConfig(x *exchange) bool {
	return x.download.below && x.URL.RawQuery == "" && x.URL.Path == x.download.registry.path+"/config.json"
}

// pythonProject returns the project whose index page is requested, if any. If only the registry's host
// is known, a page at a deeper path could be an author's upload, so it counts only if typed: the
// response has the index's own media type.
func pythonProject(x *exchange, typed bool) string {
	page, isFolder := strings.CutSuffix(x.URL.Path, "/")
	index, project := path.Split(page)
	base := x.download.registry.path
	isIndex := index == cmp.Or(base, "/simple")+"/" || base == "" && typed && strings.HasSuffix(index, "simple/")
	if x.download.below && isFolder && x.URL.RawQuery == "" && isIndex {
		return project
	}
	return ""
}

// linkReader returns a function that allows the downloads named in a response's body, or nil.
func (rs *registries) linkReader(x *exchange, r *http.Response) func([]byte) {
	from, kind := x.download.registry, r.Header.Get("Content-Type")
	typed := strings.Contains(kind, "pypi.simple")
	switch project := pythonProject(x, typed); {
	case isCargoConfig(x):
		return func(body []byte) { rs.addCargoFolder(from, body) }
	case project != "" && (typed || strings.Contains(kind, "html")):
		return func(body []byte) {
			for _, file := range pythonFiles(x.URL, project, body) {
				metadata := *file
				metadata.Path, metadata.RawPath = file.Path+".metadata", ""
				rs.addLink(file, link{from: &from})
				rs.addLink(&metadata, link{from: &from})
				if x.download.probing {
					folder, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "/"), "/")
					rs.addPrefix(&url.URL{Scheme: file.Scheme, Host: file.Host, Path: "/" + folder}, from)
				}
			}
		}
	case from.path != "" && strings.Contains(kind, "json") && !strings.HasSuffix(x.URL.Path, ".json"):
		return func(body []byte) { rs.addTarballs(from, body) }
	}
	return nil
}

func (rs *registries) addCargoFolder(from registry, body []byte) {
	var config struct{ DL string }
	json.Unmarshal(body, &config)
	fixed, _, isTemplate := strings.Cut(config.DL, "{")
	if isTemplate {
		fixed = fixed[:strings.LastIndexByte(fixed, '/')+1]
	}
	if u, err := url.Parse(fixed); err == nil {
		rs.addPrefix(u, from)
	}
}

// addTarballs is for npm registries whose files lie outside the registry's own path.
func (rs *registries) addTarballs(from registry, body []byte) {
	var document struct {
		Versions map[string]struct{ Dist struct{ Tarball string } }
	}
	json.Unmarshal(body, &document)
	for _, version := range document.Versions {
		if u, err := url.Parse(version.Dist.Tarball); err == nil && u.RawQuery == "" && strings.HasSuffix(u.Path, ".tgz") {
			if t, ok := prefixOf(u); ok && from.serves(route{scheme: t.scheme, to: t.at}) {
				rs.addLink(u, link{from: &from})
			}
		}
	}
}

var (
	anchorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)<a\s[^>]*>`) })
	hrefPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\shref\s*=\s*["']?([^"'\s>]+)`) })
	// Older indexes list an author's own links, and mark them so.
	authorsPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\srel\s*=\s*["']?[^"'>]*(homepage|download|external|nofollow)`)
	})
)

// pythonFiles returns a project's distributions from its index page, in JSON or HTML.
func pythonFiles(page *url.URL, project string, body []byte) (files []*url.URL) {
	var links []string
	var index struct{ Files []struct{ URL string } }
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) && json.Unmarshal(body, &index) == nil {
		for _, file := range index.Files {
			links = append(links, file.URL)
		}
	} else {
		for _, anchor := range anchorPattern().FindAll(body, -1) {
			if href := hrefPattern().FindSubmatch(anchor); href != nil && !authorsPattern().Match(anchor) {
				links = append(links, html.UnescapeString(string(href[1])))
			}
		}
	}
	project = strings.ReplaceAll(foldName(project), ".", "")
	for _, address := range links {
		u, err := page.Parse(address)
		if err == nil && strings.HasPrefix(strings.ReplaceAll(foldName(path.Base(u.Path)), ".", ""), project) &&
			slices.Contains([]string{".whl", ".gz", ".zip", ".bz2", ".xz", ".tgz", ".egg"}, path.Ext(u.Path)) {
			files = append(files, u)
		}
	}
	return files
}

// probe asks each registry, once, where its files are. The request is fixed, so the host name that the
// client asked for cannot leak through it.
func (p *Proxy) probe(all []registry) (asked bool) {
	if !p.config.ProbeRegistries {
		return false
	}
	var asking sync.WaitGroup
	for _, r := range all {
		document := "/config.json"
		if !r.sparse {
			if document = "/pip/"; !strings.HasSuffix(r.path, "simple") {
				continue
			}
		}
		once, _ := p.registries.probes.LoadOrStore(r.urlPrefix, new(sync.Once))
		asking.Go(func() { once.(*sync.Once).Do(func() { p.probeOne(r, document) }) })
	}
	asking.Wait()
	return true
}

// probeOne fetches a registry's document and allows the downloads that it names.
func (p *Proxy) probeOne(r registry, document string) {
	ctx, cancel := context.WithTimeout(p.ctx, probeTimeout)
	defer cancel()
	x := p.newExchange(ctx, &http.Request{Method: http.MethodGet, URL: &url.URL{Path: r.path + document}, Header: http.Header{}}, r.scheme, r.at)
	defer x.memory.Release()
	x.download, x.reach = &download{registry: r, below: true, probing: true}, reachOf(host.Pattern{Address: r.at})
	if p.prepareDownload(x, access{}) != nil {
		return
	}
	out := p.newConnPool(nil)
	defer out.close()
	if response, err := out.send(x.Request, x.route); err == nil {
		defer response.Body.Close()
		x.readBody(response)
	}
}
