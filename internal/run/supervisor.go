package run

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
	"github.com/cordon/cordon/internal/contain/egress/gitssh"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/toolchain/registry"
	"github.com/cordon/cordon/internal/guard"
)

// supervisor is the services that a plan's command gets from outside.
type supervisor struct {
	*plan
	ctx  context.Context
	stop context.CancelFunc
	// servers counts the goroutines that end with ctx.
	servers sync.WaitGroup

	journal    *journal
	questions  *questions
	guard      func() (*guard.Guard, error)
	live       *liveRules
	grants     *follower
	registries *registry.Finder
	asking     sync.Mutex // keeps one round of questions to the toolchains from starting as another ends
	gateway    *gateway.Gateway
	proxy      *egress.Proxy
	proxyEnv   []string
	ssh        *gitssh.Broker  // nil unless origin is reached over SSH
	network    *network.Config // nil under allow_network

	// hooked is set by the first hook call, inspected by the first event, and exposed
	// once a session has read both untrusted text and private data.
	hooked, inspected, exposed atomic.Bool
	conversation               atomic.Pointer[string]
}

// newSupervisor starts the services. Even after an error, the caller must close it.
func newSupervisor(p *plan) (*supervisor, error) {
	s := &supervisor{plan: p, journal: newJournal(p), live: newLiveRules(p)}
	p.onRefuse, p.onUnsigned = s.journal.fileRefused, s.journal.signatureRefused
	s.questions, s.guard = newQuestions(s), sync.OnceValues(s.newGuard)
	s.journal.onBlock = s.questions.offer
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.registries = registry.NewFinder(s.ctx, filepath.Join(p.Dirs.State, "registries.json"), p.changeable()...)
	for _, start := range []func() error{s.startGrants, s.startGateway, s.startEgress, s.startFirewall} {
		if err := start(); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *supervisor) close() error {
	s.stop()
	errs := []error{s.grants.close()}
	if s.proxy != nil {
		errs = append(errs, s.proxy.Close())
	}
	s.servers.Wait()
	s.registries.Wait()
	return errors.Join(append(errs, s.journal.close())...)
}

// startEgress starts the two ways out, which judge pushes and tell the history alike.
func (s *supervisor) startEgress() error {
	pushes, contacted := s.guardPushes(), s.watchGitServers()
	if err := s.startProxy(pushes, contacted); err != nil {
		return err
	}
	return s.startSSH(pushes, contacted)
}

func (s *supervisor) startProxy(pushes gitpush.Config, contacted func(egress.Contact) error) (err error) {
	c := egress.Config{
		Rules: s.openRules, HostPorts: s.grants.hostPorts, Remedy: s.remedy, Credentials: s.credentials, Resolve: map[string]netip.Addr{},
		IsRegistry: s.isRegistry, Registries: s.registryURLs, ProbeRegistries: s.hasLockFile(),
		Environ: s.proxyEnviron(), Open: s.settings.AllowNetwork, OnDecision: s.journal.proxyDecided, Gateway: s.gateway,
		Pushes: pushes, Dependencies: s.git.dependencies,
		Stubs: s.launch.Stubs, OnModelContact: s.journal.modelTried, BeforeContact: contacted,
		Narrowed: func(a host.Address) bool { return s.exposed.Load() && !s.settings.AllowNetwork && !s.live.maySend(a) },
	}
	if s.questions.prompt != nil {
		c.Await = s.questions.hold
	}
	for _, a := range s.model {
		c.Model = append(c.Model, host.Pattern{Address: a})
	}
	for _, m := range s.settings.Resolve {
		c.Resolve[m.Name] = m.Address
	}
	if s.settings.AllowNetwork && len(s.credentials) == 0 {
		s.proxyEnv = slices.DeleteFunc(slices.Clone(s.Environ), func(v string) bool { return !isPlainProxySetting(v) })
		return nil
	}
	if s.proxy, err = egress.New(c); err != nil {
		return err
	}
	if s.proxyEnv, err = s.proxy.Trust(s.shelf); err != nil {
		return err
	}
	if s.settings.AllowNetwork {
		return s.serveOpenProxy()
	}
	s.network = &network.Config{
		Egress: s.proxy, HostPorts: s.grants.hostPorts, Publish: s.mustPublish(), OnRefuse: s.journal.socketRefused,
		OnUnknownHost: s.proxy.Refused, OnHostPort: s.hostPortRefused, OnServer: s.serverStarted,
	}
	return nil
}

// serveOpenProxy offers the proxy to a command that has the host's network, so
// that its placeholders still work.
func (s *supervisor) serveOpenProxy() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(s.ctx, func() { l.Close() })
	s.servers.Go(func() {
		for conn, err := l.Accept(); !errors.Is(err, net.ErrClosed); conn, err = l.Accept() {
			if err == nil {
				go s.proxy.ServeProxy(conn)
			} else {
				time.Sleep(10 * time.Millisecond) // out of descriptors, until some connection ends
			}
		}
	})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		s.proxyEnv = append(s.proxyEnv, name+"=http://"+l.Addr().String())
	}
	if !slices.ContainsFunc(s.model, func(a host.Address) bool { return host.IsLoopback(a.Name) }) {
		s.proxyEnv = append(s.proxyEnv, "NO_PROXY=localhost,127.0.0.1,::1", "no_proxy=localhost,127.0.0.1,::1")
	}
	return nil
}

// isRegistry waits for even the slowest toolchain before it says no. A hook has a
// deadline, but a package manager takes a refusal for final.
func (s *supervisor) isRegistry(name string) bool {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.registries.IsRegistry(name) {
		return true
	}
	s.registries.Wait()
	return s.registries.IsRegistry(name)
}

func (s *supervisor) registryURLs() []string {
	s.asking.Lock()
	defer s.asking.Unlock()
	s.registries.Endpoints() // starts to ask the toolchains
	s.registries.Wait()
	var urls []string
	for _, e := range s.registries.Endpoints() {
		address := egress.WithAuthorization(e.Address(), e.Authorization)
		if e.Tool == "cargo" {
			address = "sparse+" + address
		}
		urls = append(urls, address)
	}
	return urls
}

// hasLockFile reports whether an install may go straight to a registry's
// download host, without reading the index that would name that host.
func (p *plan) hasLockFile() bool {
	return slices.ContainsFunc([]string{"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Cargo.lock"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(p.Workspace, name))
		return err == nil
	})
}
