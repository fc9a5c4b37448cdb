// Package serve is "cordon serve": the firewall over HTTP, for the programs on one
// machine or for a fleet. A Server keeps in memory only what it can rebuild from
// its store, so any number of them can share one behind a load balancer.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/otlp"
	"github.com/cordon/cordon/internal/guard/store"
)

// Options configure a Server.
type Options struct {
	// Scorecard is the console's.
	Scorecard func() (json.RawMessage, error)
	Dirs      config.Dirs
	Store     *store.Store
	// Shared says that replicas may share Store, so lasting approvals are kept there.
	Shared bool
	// Key keys the fingerprints of secrets. All replicas need the same.
	Key []byte
	// IsRegistry knows the package registries of this machine's own programs.
	IsRegistry func(host string) bool

	// Tokenless lets in programs on this machine that bring no token.
	Tokenless bool
	// RootToken, if set, is an admin's token that the store does not hold.
	RootToken string
	// CertFile and KeyFile turn on TLS.
	CertFile, KeyFile string
	// ConsoleHosts are further names by which browsers reach the console.
	ConsoleHosts []string

	// Gateway holds the providers' URLs and the options. The Server sets the rest.
	Gateway gateway.Options

	Log *slog.Logger
	// Exporter, if set, gets a span for each decision. The Server runs it.
	Exporter *otlp.Exporter

	connections int // in place of maxConnections, for tests
}

// Server is one replica.
type Server struct {
	Options
	guard       *guard.Guard
	certificate *certificate // nil without TLS
	tokens      sync.Map     // a knownToken for each hash
	listed      atomic.Value // the hashes of all tokens, as a sorted [][]byte
	quotas      quotas
	rates       *rates
	unready     atomic.Bool // what the last probe found
	metrics     metrics
}

// New returns a Server, unless its policy, its certificate or a name of its console is broken.
func New(ctx context.Context, o Options) (*Server, error) {
	s := &Server{Options: o, rates: newRates()}
	s.ConsoleHosts = nil
	for _, typed := range o.ConsoleHosts { // perhaps as the URL that a browser shows
		address, err := host.SplitURL(typed).Address()
		if err != nil {
			return nil, fmt.Errorf("the console's name: %w", err)
		}
		s.ConsoleHosts = append(s.ConsoleHosts, address.Name)
	}
	service := &guard.Service{Dirs: o.Dirs, Report: s.policyChanged}
	if o.Shared {
		service.Shared = o.Store
	}
	s.guard = &guard.Guard{Dirs: o.Dirs, Store: o.Store, Key: o.Key, IsRegistry: o.IsRegistry, Service: service, Exporter: o.Exporter}
	s.metrics = newMetrics(s.guard)
	if err := service.Refresh(ctx); err != nil {
		return nil, err
	}
	if o.CertFile != "" {
		s.certificate = &certificate{certFile: o.CertFile, keyFile: o.KeyFile}
		if err := s.certificate.load(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

const (
	headerTimeout   = 10 * time.Second
	bodyTimeout     = time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 25 * time.Second // Kubernetes kills after 30
)

// Serve answers on l until ctx ends. It then finishes the requests in progress, and denies calls that
// wait for an approval.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	handler, err := s.routes()
	if err != nil {
		l.Close()
		return err
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaders, ErrorLog: s.debugLog(),
	}
	var secure *tls.Config
	if s.certificate != nil {
		secure = &tls.Config{GetCertificate: s.certificate.get, NextProtos: []string{"h2", "http/1.1"}}
	}
	l = throttle.Listener(l, cmp.Or(s.connections, maxConnections), secure)
	defer s.export()() // after the last request has ended
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { s.maintain(ctx) })
	background.Go(func() { s.guard.Retain(ctx, s.pruned) })
	background.Go(func() {
		<-ctx.Done()
		s.guard.Drain()
		grace, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if server.Shutdown(grace) != nil {
			s.Log.Warn("cutting off the requests that are still in progress")
			server.Close()
		}
	})
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// export sends spans until stop is called.
func (s *Server) export() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	if s.Exporter != nil {
		running.Go(func() {
			s.Exporter.Run(ctx, func(err error) { s.Log.Warn("cannot export to OpenTelemetry", "cause", s.redact(err)) })
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// debugLog is for net/http, which reports every probe that hangs up on TLS.
func (s *Server) debugLog() *log.Logger { return slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug) }

// maintain follows what other replicas and the operator change, and frees memory.
func (s *Server) maintain(ctx context.Context) {
	var certificateFault string
	reportMove := sync.OnceFunc(func() { s.Log.Error("every call is stopped", "cause", s.redact(s.Store.Ping(ctx))) })
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.evict()
		if s.Store.Moved() {
			reportMove()
		}
		if s.certificate != nil {
			err := s.certificate.load()
			if err != nil && err.Error() != certificateFault {
				s.Log.Error("keeping the old certificate", "cause", err)
			}
			certificateFault = fmt.Sprint(err)
		}
		limited, cancel := context.WithTimeout(ctx, storeTimeout)
		s.guard.Service.Refresh(limited) // a broken policy is reported by Report, a lost store by /readyz
		s.guard.DropErased(limited)
		cancel()
	}
}

// evict frees idle sessions, the sooner the more there are.
func (s *Server) evict() {
	idle := 15 * time.Minute
	switch sessions, _ := s.guard.Load(); {
	case sessions > 10_000:
		idle = time.Second
	case sessions > 1000:
		idle = time.Minute
	}
	s.guard.Evict(time.Now().Add(-idle))
}

func (s *Server) policyChanged(fault error) {
	if fault != nil {
		s.Log.Error("keeping the old policy", "cause", s.redact(fault))
	} else {
		s.metrics.reloads.Inc()
		s.Log.Info("the policy was reloaded")
	}
}

func (s *Server) pruned(p store.Pruned, err error) {
	s.metrics.pruned.Add(float64(p.Records))
	if err != nil {
		s.Log.Error("cannot prune the log", "cause", s.redact(err))
	} else {
		s.Log.Info("pruned the log", "sessions", p.Sessions, "records", p.Records)
	}
}

func (s *Server) redact(err error) string { return redact.New(s.Key).Text(err.Error()) }

// Inspect implements guard.Handler. ctx must be that of an authenticated request.
func (s *Server) Inspect(ctx context.Context, req guard.Request) (guard.Reply, error) {
	return s.asCaller(ctx, req, s.guard.Inspect)
}

type decider func(context.Context, guard.Request) (guard.Reply, error)

// asCaller confines req to the caller's own sessions, and counts its decisions.
func (s *Server) asCaller(ctx context.Context, req guard.Request, decide decider) (guard.Reply, error) {
	if req.Client = callerOf(ctx).Name; req.Client == "" {
		return guard.Reply{}, errors.New("a bug in Cordon: the caller is unknown")
	}
	if req.Session != "" {
		req.Session = sessionOf(ctx, req.Session)
	}
	start := time.Now()
	reply, err := decide(ctx, req)
	s.metrics.count(reply, err, time.Since(start))
	return reply, err
}

// sessionOf returns the ID under which the caller's session is stored. No client's name holds an "@",
// so none can forge another's ID.
func sessionOf(ctx context.Context, id string) string { return id + "@" + callerOf(ctx).Name }
