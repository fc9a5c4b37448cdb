// Package egress is the only way out of the sandbox: a proxy that allows hosts
// by name and port, keeps package registries read-only, and puts real
// credentials in place of the placeholders that the contained program holds.
//
// A host is canonicalised once and judged before it is resolved, and the addresses that were checked
// are the ones dialled. Where a rule, a registry or a credential needs it, the proxy terminates TLS
// with a per-run certificate authority and judges each request. Other connections are tunnels, whose
// TLS server name or HTTP Host must be the host that was allowed.
package egress

import (
	"context"
	"net"
	"net/http"
	"net/netip"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

// Config says what a Proxy lets out. The zero value allows nothing. Its
// functions may be nil, and are called from many goroutines.
type Config struct {
	// Rules is asked at each decision, so that a grant needs no restart.
	// While it fails, only the model, the registries and HostPorts are reached.
	Rules func() ([]Rule, error)
	// Model holds the model's hosts, which stay open when the session is narrowed.
	Model host.List
	// Registries gives the URLs of the user's package registries, which are
	// read-only. It may be slow, and is asked only when nothing else matches. A
	// URL's user name and password are added to the requests under it.
	Registries func() []string
	// IsRegistry, if set, is a quick way to rule out a host before Registries is asked.
	IsRegistry func(name string) bool
	// ProbeRegistries lets the proxy ask each cargo ("sparse+" URL) or Python (".../simple") registry for
	// its download host, once, before it refuses an unknown host. Installs from a lock file need that,
	// because they skip the index.
	ProbeRegistries bool
	// HostPorts gives the ports of this machine's loopback that may be reached now.
	HostPorts func() []int
	// Remedy words the command line that adds grants. The default is [grant.Command].
	Remedy func(...grant.Grant) string
	// Credentials replace their placeholders in requests. They open no host unless Model or Allow is set.
	Credentials []Credential
	// Pushes says what a push with a credential may discard.
	Pushes gitpush.Config
	// Dependencies may be fetched from hosts that no rule allows.
	Dependencies []Dependency
	// Stubs answer some of the agent's own requests locally, such as to renew a login.
	Stubs []Stub
	// Resolve holds names that the user mapped to addresses. It opens no host.
	Resolve map[string]netip.Addr
	// Narrowed reports whether sending to a host now needs the user's approval.
	Narrowed func(host.Address) bool
	// Environ is the user's own environment, for a company's proxy and authorities.
	Environ []string
	// Open lets every host pass. Credentials are still brokered.
	Open bool
	// Gateway, if set, is given the requests for inference.
	Gateway Gateway
	// Await is called before a connection is refused for a reason that a grant would lift, and may wait
	// until ctx ends. The connection is then judged anew, and release is called when it is over.
	Await func(ctx context.Context, refusal Decision) (release func())
	// OnDecision is called for each tunnel and request.
	OnDecision func(Decision)
	// BeforeContact is called before anything is sent that could fetch from or write to a git repository.
	// An error refuses it.
	BeforeContact func(Contact) error
	// OnModelContact is called after each attempt to reach a host of Model. On success, failure is "".
	OnModelContact func(to host.Address, failure string)

	// Dial and Lookup replace the system's network.
	Dial   func(context.Context, netip.AddrPort) (net.Conn, error)
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
}

// Rule allows a host: without a port, on 80 and 443. With Methods or Paths, TLS is terminated and only
// requests that match both pass. In a path, * stands for any part of one segment and ** for any number
// of segments.
type Rule struct {
	Host           host.Pattern
	Methods, Paths []string
}

// Credential is a secret that the contained program knows only by its
// placeholder. Several may share a host.
type Credential struct {
	Name, Secret, Placeholder string
	// Hosts may be sent the secret: without a port, on 80 and 443.
	Hosts host.List
	// Model marks the model's key: Hosts count as part of Config.Model.
	Model bool
	// Allow opens those of Hosts that no Rule names, but only for requests that use the secret: those that
	// Scope permits or, with no Scope, those that hold the placeholder.
	Allow bool
	// Scope, if set, limits the requests to Hosts.
	Scope Scope
	// Login, if set, supplies the secret, of which Secret is only the first value.
	Login Login
	// Signer, if set, signs each request in place of Secret, which is never sent.
	Signer Signer
	// Under, if set, limits the credential to that path and those below it.
	Under string
}

// Scope limits what a credential may be used for.
type Scope interface {
	// Check judges a request, whose URL is absolute and whose path is normalised.
	// If it reads the body it must put one back. An error refuses the request,
	// and its text is the reason shown.
	Check(*http.Request) (Permit, error)
}

// Permit says how to send a request that a Scope accepted.
type Permit struct {
	// Anonymous sends it without the secret.
	Anonymous bool
	// Repository names the repository in remedies, if the request is a push. A Scope permits no other way
	// to move a ref.
	Repository string
	// Redirects allows the download to which the reply leads on another host.
	Redirects bool
	// LFS is the operation, if the request is for LFS's batch API. The transfers that its reply names are allowed.
	LFS string
	// Observe, if set, sees a successful JSON reply before the client does.
	Observe func(header http.Header, body []byte)
	// Rewrite, if set, replaces a successful JSON reply. After an error, the client gets none of it.
	Rewrite func(body []byte) ([]byte, error)
}

// Decision is what the proxy did with one tunnel or request. It holds no secret
// and no query, and its text is printable.
type Decision struct {
	Host         host.Address
	Method, Path string // empty for a tunnel
	Allowed      bool
	Rule         string        // one of the Rule constants
	Reason       string        // of a block
	Grants       []grant.Grant // that would lift it
}

// The values of Decision.Rule.
const (
	RuleAllowed      = "allowed-host"
	RuleModel        = "model"
	RuleHostPort     = "host-port"
	RuleBrokered     = "brokered-host"
	RuleOpen         = "open-network"
	RuleRegistry     = "registry"
	RuleNamed        = "repository-link"
	RuleDependency   = "git-dependency"
	RuleUnknownHost  = "unknown-host"
	RuleClosedPort   = "closed-port"
	RuleNarrowed     = "narrowed"
	RuleRequest      = "method-or-path"
	RuleProviderPath = grant.ProviderPathRule
	RuleUndecided    = "broken-policy"
	RulePrivate      = "private-address"
	RuleMismatch     = "host-mismatch"
	RuleMalformed    = "malformed-request"
	RuleLimit        = "overload"
	RuleCredential   = "credential"
	RuleScope        = "credential-scope"
	RulePush         = "git-push"
	RuleUnrecorded   = "unrecorded"
)
