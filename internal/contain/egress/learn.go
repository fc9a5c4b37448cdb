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

// A registry keeps its files on other hosts, which are learned from what it
// says itself and never from what a package's author can write:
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
	t, ok := treeOf(u)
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

func (rs *registries) addTree(u *url.URL, from registry) {
	t, ok := treeOf(u)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if ok && len(rs.trees) < maxHosts && (t.scheme == "https" || from.scheme == "http") {
		rs.trees[t], rs.hosts[t.at] = from, true
	}
}

func (rs *registries) learnRedirect(x *exchange, location string) {
	u, err := x.URL.Parse(location)
	if err != nil || location == "" {
		return
	}
	// An open redirect leads wherever the client's own URL says.
	at, err := addressOf(u)
	steered := x.URL.RawQuery != "" && !x.download.exact || at != x.to && strings.Contains(strings.ToLower(x.URL.Path), at.Name)
	if err == nil && !steered {
		from := x.download.registry
		rs.addLink(u, link{&from, x.download.asked})
	}
}

// teaches reports whether a request is for a document that names download hosts.
func teaches(x *exchange) bool { return isCargoConfig(x) || pythonProject(x, true) != "" }

func isCargoConfig(x *exchange) bool {
	return x.download.below && x.URL.RawQuery == "" && x.URL.Path == x.download.registry.path+"/config.json"
}

// pythonProject returns the project whose index page is asked for, if any. Where
// only a registry's host is known, a deep page could be an author's upload, and
// counts only if it comes with the index's own media type.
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

// learner returns the function that learns from the body of a registry's reply, or nil.
func (rs *registries) learner(x *exchange, r *http.Response) func([]byte) {
	from, kind := x.download.registry, r.Header.Get("Content-Type")
	typed := strings.Contains(kind, "pypi.simple")
	switch project := pythonProject(x, typed); {
	case isCargoConfig(x):
		return func(body []byte) { rs.learnCargo(from, body) }
	case project != "" && (typed || strings.Contains(kind, "html")):
		return func(body []byte) {
			for _, file := range pythonFiles(x.URL, project, body) {
				metadata := *file
				metadata.Path, metadata.RawPath = file.Path+".metadata", ""
				rs.addLink(file, link{from: &from})
				rs.addLink(&metadata, link{from: &from})
				if x.download.probing {
					folder, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "/"), "/")
					rs.addTree(&url.URL{Scheme: file.Scheme, Host: file.Host, Path: "/" + folder}, from)
				}
			}
		}
	case from.path != "" && strings.Contains(kind, "json") && !strings.HasSuffix(x.URL.Path, ".json"):
		return func(body []byte) { rs.learnTarballs(from, body) }
	}
	return nil
}

func (rs *registries) learnCargo(from registry, body []byte) {
	var config struct{ DL string }
	json.Unmarshal(body, &config)
	fixed, _, isTemplate := strings.Cut(config.DL, "{")
	if isTemplate {
		fixed = fixed[:strings.LastIndexByte(fixed, '/')+1]
	}
	if u, err := url.Parse(fixed); err == nil {
		rs.addTree(u, from)
	}
}

// learnTarballs covers registries that keep their files beside their own path.
func (rs *registries) learnTarballs(from registry, body []byte) {
	var document struct {
		Versions map[string]struct{ Dist struct{ Tarball string } }
	}
	json.Unmarshal(body, &document)
	for _, version := range document.Versions {
		if u, err := url.Parse(version.Dist.Tarball); err == nil && u.RawQuery == "" && strings.HasSuffix(u.Path, ".tgz") {
			if t, ok := treeOf(u); ok && from.serves(route{scheme: t.scheme, to: t.at}) {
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
	project = strings.ReplaceAll(squash(project), ".", "")
	for _, address := range links {
		u, err := page.Parse(address)
		if err == nil && strings.HasPrefix(strings.ReplaceAll(squash(path.Base(u.Path)), ".", ""), project) &&
			slices.Contains([]string{".whl", ".gz", ".zip", ".bz2", ".xz", ".tgz", ".egg"}, path.Ext(u.Path)) {
			files = append(files, u)
		}
	}
	return files
}

// probe asks each registry, once, where its files are. What it asks for is
// fixed, so the name that the client wanted goes nowhere.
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
		p.registries.mu.Lock()
		if p.registries.probes[r.tree] == nil {
			p.registries.probes[r.tree] = new(sync.Once)
		}
		once := p.registries.probes[r.tree]
		p.registries.mu.Unlock()
		asking.Go(func() { once.Do(func() { p.read(r, document) }) })
	}
	asking.Wait()
	return true
}

// read fetches one of a registry's documents for the sake of what it teaches.
func (p *Proxy) read(r registry, document string) {
	ctx, cancel := context.WithTimeout(p.ctx, probeTimeout)
	defer cancel()
	x := p.newExchange(ctx, &http.Request{Method: http.MethodGet, URL: &url.URL{Path: r.path + document}, Header: http.Header{}}, r.scheme, r.at)
	defer x.memory.Release()
	x.download, x.reach = &download{registry: r, below: true, probing: true}, reachOf(host.Pattern{Address: r.at})
	if p.prepareDownload(x, access{}) != nil {
		return
	}
	out := p.newCarrier(nil)
	defer out.close()
	if response, err := out.send(x.Request, x.route); err == nil {
		defer response.Body.Close()
		x.readBody(response)
	}
}
