// Package registry finds out where the user's package managers download from. It asks the toolchains
// and reads the user's own settings, never a workspace's, so it hard-codes no host and is also right
// behind a company mirror.
package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
)

const (
	maxWait     = 5 * time.Second  // how long lookups wait for the toolchains, in all
	toolTimeout = 45 * time.Second // for a toolchain that hangs
	maxAge      = time.Hour
)

// Registry is a server that a toolchain downloads from. It has no user name or
// path, because private registries put tokens in both.
type Registry struct {
	Tool   string `json:"tool"`
	Scheme string `json:"scheme"`
	Host   string `json:"host"`
	Port   string `json:"port"`
}

// URL is the registry's origin, such as "https://mirror.example:443".
func (r Registry) URL() string { return r.Scheme + "://" + net.JoinHostPort(r.Host, r.Port) }

// canonical normalises a host name as the firewall and the proxy do. It returns "" for an invalid one.
func canonical(name string) string {
	name, _ = host.Canonical(name)
	return name
}

// answers is what the toolchains said, and the format of the cache.
type answers struct {
	Asked  time.Time             `json:"asked"`
	ByTool map[string][]Registry `json:"registries"`
}

// EmptyCache returns the content of a cache that lists no registry and is fresh for an hour.
func EmptyCache() []byte {
	data, _ := json.Marshal(answers{Asked: time.Now(), ByTool: map[string][]Registry{}})
	return data
}

// Finder asks on first use and then once an hour. It is safe for concurrent use.
type Finder struct {
	ctx     context.Context
	cache   string
	tools   map[string]asker
	maxWait time.Duration

	mu       sync.Mutex
	known    answers
	full     map[string][]Endpoint // by tool; nil until this process has asked
	waitOver context.Context       // done when lookups should stop waiting for the toolchains
	pending  sync.WaitGroup
}

// NewFinder returns a Finder that keeps its answers in the file cache. Programs
// that it started are killed when ctx ends. It runs nothing from the untrusted
// folders, such as the workspace, even if PATH leads there.
func NewFinder(ctx context.Context, cache string, untrusted ...string) *Finder {
	return &Finder{ctx: ctx, cache: cache, tools: newMachine(untrusted...).toolchains(), maxWait: maxWait}
}

// Wait returns when no toolchain is being asked.
func (f *Finder) Wait() { f.pending.Wait() }

// IsRegistry reports whether host, with or without a port, is a registry. However
// often it is called, it waits 5 s in all; a slower toolchain counts once it answers.
func (f *Finder) IsRegistry(host string) bool {
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name, port = strings.Trim(host, "[]"), ""
	}
	matches := func(r Registry) bool { return r.Host == canonical(name) && (port == "" || port == r.Port) }
	f.refresh(false)
	return slices.ContainsFunc(f.snapshot(), matches) || slices.ContainsFunc(f.Registries(), matches)
}

// Registries lists the registries, and waits as IsRegistry does.
func (f *Finder) Registries() []Registry {
	if waitOver := f.refresh(false); waitOver != nil {
		<-waitOver.Done()
	}
	return f.snapshot()
}

// Endpoints lists the registries in full. The cache holds no paths or
// credentials, so the first call in a process asks the toolchains, and waits as
// IsRegistry does: call it once IsRegistry has said yes.
func (f *Finder) Endpoints() (all []Endpoint) {
	<-f.refresh(true).Done()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, tool := range slices.Sorted(maps.Keys(f.full)) {
		all = append(all, f.full[tool]...)
	}
	// Where tools share a registry, the one that knows its credential counts.
	slices.SortStableFunc(all, func(a, b Endpoint) int { return min(len(b.Authorization), 1) - min(len(a.Authorization), 1) })
	return all
}

func (f *Finder) snapshot() (all []Registry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, registries := range f.known.ByTool {
		all = append(all, registries...)
	}
	slices.SortFunc(all, func(a, b Registry) int { return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.URL(), b.URL())) })
	return slices.Compact(all)
}

// refresh starts asking the toolchains if the answers are old, or if endpoints are needed and only the
// cache has been read. The old answers count meanwhile.
func (f *Finder) refresh(inFull bool) (waitOver context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known.ByTool == nil {
		data, err := safefile.Read(f.cache, 1<<20)
		if err != nil || json.Unmarshal(data, &f.known) != nil || f.known.ByTool == nil {
			f.known = answers{ByTool: map[string][]Registry{}}
		}
	}
	if time.Since(f.known.Asked).Abs() > maxAge || inFull && f.full == nil {
		if f.full == nil {
			f.full = map[string][]Endpoint{}
		}
		f.known.Asked = time.Now()
		waitOver, endWait := context.WithTimeout(f.ctx, f.maxWait)
		f.waitOver = waitOver
		f.pending.Go(func() {
			defer endWait()
			f.askAll()
		})
	}
	return f.waitOver
}

func (f *Finder) askAll() {
	ctx, cancel := context.WithTimeout(f.ctx, toolTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for tool, ask := range f.tools {
		asking.Go(func() {
			var found []Registry
			var full []Endpoint
			for _, source := range ask(ctx) {
				if e, ok := source.endpoint(tool); ok && !slices.Contains(full, e) {
					found, full = append(found, e.Registry), append(full, e)
				}
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			if ctx.Err() == nil {
				f.known.ByTool[tool], f.full[tool] = found, full
			}
		})
	}
	asking.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if data, err := json.Marshal(f.known); err == nil && ctx.Err() == nil {
		safefile.Replace(f.cache, data) // without a cache, the next process asks again
	}
}
