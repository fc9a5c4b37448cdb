package policy

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Profile is a way of running an agent.
type Profile struct {
	Name string
	// Unattended says that nobody can be asked. Such a run starts with no host
	// but the model's and the registries.
	Unattended bool
	// ReadOnly keeps the workspace from being changed.
	ReadOnly bool
	// GitHub says what the brokered token may do.
	GitHub    Access
	TimeLimit time.Duration
}

// Access is how far a credential may be used.
type Access int

// The levels of access.
const (
	NoAccess Access = iota
	ReadAccess
	WriteAccess
)

// Profiles lists the profiles, the default first.
func Profiles() []Profile {
	return []Profile{
		{Name: "default", GitHub: WriteAccess},
		{Name: "triage", Unattended: true, ReadOnly: true, TimeLimit: 10 * time.Minute},
		{Name: "review", Unattended: true, ReadOnly: true, TimeLimit: 20 * time.Minute},
		{Name: "implement", Unattended: true, TimeLimit: time.Hour},
		{Name: "revise", Unattended: true, TimeLimit: time.Hour},
	}
}

// Sandbox is what the files say about contained runs.
type Sandbox struct {
	// Tier is "full", "fallback", or "auto" or empty for the best that works.
	Tier string
	// Read and Write list paths beyond the workspace.
	Read, Write []string
	// Hide and Show are patterns of the workspace's files, and Unprotect its paths.
	Hide, Show, Unprotect []string
	KeepEnv               []string
	AcceptVisibleSecrets  bool
	TimeLimit             time.Duration
	Resolve               []Mapping
	// Emails are further addresses whose commits a push may drop as the user's own.
	Emails []string
	Limits
	Reach
}

// Reach is the part of a Sandbox that lets data out. An unattended profile does
// not inherit it.
type Reach struct {
	AllowNetwork       bool
	Hosts              host.List
	Requests           []Request
	HostPorts, Publish []int
	Credentials        []Credential
	MCPServers, Tools  []string
	GitHub             string // "none", "read" or "write"; empty leaves it to the profile
}

// Request allows some methods and paths of a host.
type Request struct {
	Host           host.Pattern
	Methods, Paths []string
}

// Credential is a variable whose value the proxy puts in for some hosts.
type Credential struct {
	Variable string
	Hosts    host.List
}

// Mapping gives a name an address, as a hosts file does.
type Mapping struct {
	Name    string
	Address netip.Addr
}

// plus returns s with later settings added.
func (s Sandbox) plus(t Sandbox) Sandbox {
	return Sandbox{
		Tier: cmp.Or(t.Tier, s.Tier), TimeLimit: cmp.Or(t.TimeLimit, s.TimeLimit),
		Read: slices.Concat(s.Read, t.Read), Write: slices.Concat(s.Write, t.Write),
		Hide: slices.Concat(s.Hide, t.Hide), Show: slices.Concat(s.Show, t.Show), Unprotect: slices.Concat(s.Unprotect, t.Unprotect),
		KeepEnv: slices.Concat(s.KeepEnv, t.KeepEnv), Resolve: slices.Concat(s.Resolve, t.Resolve),
		AcceptVisibleSecrets: s.AcceptVisibleSecrets || t.AcceptVisibleSecrets,
		Emails:               slices.Concat(s.Emails, t.Emails), Limits: s.Limits.plus(t.Limits),
		Reach: Reach{
			AllowNetwork: s.AllowNetwork || t.AllowNetwork, GitHub: cmp.Or(t.GitHub, s.GitHub),
			Hosts: slices.Concat(s.Hosts, t.Hosts), Requests: slices.Concat(s.Requests, t.Requests),
			HostPorts: slices.Concat(s.HostPorts, t.HostPorts), Publish: slices.Concat(s.Publish, t.Publish),
			Credentials: slices.Concat(s.Credentials, t.Credentials),
			MCPServers:  slices.Concat(s.MCPServers, t.MCPServers), Tools: slices.Concat(s.Tools, t.Tools),
		},
	}
}

// Sandbox returns the settings for a run under a profile.
func (p *Policy) Sandbox(profile Profile) Sandbox {
	s := p.sandbox
	s.Hosts = p.hosts
	if profile.Unattended {
		s.Reach = Reach{}
	}
	s = s.plus(p.profiles[profile.Name])
	s.TimeLimit = cmp.Or(s.TimeLimit, profile.TimeLimit)
	s.GitHub = cmp.Or(s.GitHub, [...]string{"none", "read", "write"}[profile.GitHub])
	return s
}

func (s *Sandbox) fields() yamlfile.Fields {
	texts := func(list *[]string) func(node) { return func(n node) { *list = yamlfile.List(n, node.Pattern) } }
	return yamlfile.Fields{
		"tier":                   func(n node) { s.Tier = yamlfile.OneOf("auto", "full", "fallback")(n) },
		"read":                   func(n node) { s.Read = yamlfile.List(n, readOutsidePath) },
		"write":                  func(n node) { s.Write = yamlfile.List(n, readOutsidePath) },
		"hide":                   texts(&s.Hide),
		"show":                   texts(&s.Show),
		"unprotect":              texts(&s.Unprotect),
		"keep_env":               texts(&s.KeepEnv),
		"accept_visible_secrets": func(n node) { s.AcceptVisibleSecrets = n.Bool() },
		"time_limit":             func(n node) { s.TimeLimit = n.Duration() },
		"max_processes":          func(n node) { s.MaxProcesses = readProcessLimit(n) },
		"max_memory":             func(n node) { s.MaxMemory = readMemoryLimit(n) },
		"git_emails":             texts(&s.Emails),
		"resolve":                func(n node) { s.Resolve = yamlfile.List(n, readMapping) },
		"allow_network":          func(n node) { s.AllowNetwork = n.Bool() },
		"allow_requests":         func(n node) { s.Requests = yamlfile.List(n, readRequest) },
		"host_ports":             func(n node) { s.HostPorts = yamlfile.List(n, readPort) },
		"publish":                func(n node) { s.Publish = yamlfile.List(n, readPort) },
		"credentials":            func(n node) { s.Credentials = yamlfile.List(n, readCredential) },
		"mcp_servers":            texts(&s.MCPServers),
		"tools":                  texts(&s.Tools),
		"github":                 func(n node) { s.GitHub = yamlfile.OneOf("none", "read", "write")(n) },
	}
}

func readProfiles(n node) map[string]Sandbox {
	profiles, fields := map[string]Sandbox{}, yamlfile.Fields{}
	for _, profile := range Profiles() {
		fields[profile.Name] = func(n node) {
			var s Sandbox
			keys := s.fields()
			keys["allow_hosts"] = func(n node) { s.Hosts = yamlfile.List(n, readHost) }
			n.Map(keys)
			profiles[profile.Name] = s
		}
	}
	n.Map(fields)
	return profiles
}

func readOutsidePath(n node) string {
	name := n.Text()
	if !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, "~/") {
		n.Fail(`%q must start with "/" or "~/"`, name)
	}
	return name
}

func readPort(n node) int { return n.Int(1, 65535) }

func readMapping(n node) Mapping {
	var m Mapping
	n.Map(yamlfile.Fields{
		"host": func(n node) { m.Name = readHost(n).Name },
		"address": func(n node) {
			var err error
			if m.Address, err = netip.ParseAddr(n.Text()); err != nil {
				n.Fail("%q is not an IP address", n.Text())
			}
		},
	})
	if m.Name == "" || !m.Address.IsValid() {
		n.Fail("an entry of resolve needs a host and an address")
	}
	return m
}

func readRequest(n node) Request {
	var r Request
	n.Map(yamlfile.Fields{
		"host": func(n node) { r.Host = readHost(n) },
		"methods": func(n node) {
			r.Methods = yamlfile.List(n, yamlfile.OneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
		},
		"paths": func(n node) { r.Paths = yamlfile.List(n, node.Pattern) },
	})
	switch {
	case r.Host.Name == "" || r.Methods == nil && r.Paths == nil:
		n.Fail("an entry of allow_requests needs a host, and methods or paths")
	case r.Methods != nil && len(r.Methods) == 0 || r.Paths != nil && len(r.Paths) == 0:
		n.Fail("an empty list allows nothing: remove this entry of allow_requests")
	}
	return r
}

func readCredential(n node) Credential {
	var c Credential
	n.Map(yamlfile.Fields{
		"variable": func(n node) { c.Variable = n.Text() },
		"hosts":    func(n node) { c.Hosts = yamlfile.List(n, readHost) },
	})
	if c.Variable == "" || len(c.Hosts) == 0 {
		n.Fail("a credential needs a variable and hosts")
	}
	return c
}
