package policy

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

const sandboxKeys = `
allow_hosts: a.example
allow_network: true
sandbox:
  tier: fallback
  read: ~/data
  write: /srv/out
  hide: "**/*.pem"
  show: .env
  unprotect: .vscode
  keep_env: TEST_TOKEN
  max_processes: 2000
  max_memory: 8GiB
  git_emails: me@a.example
  accept_visible_secrets: true
  resolve: [{host: a.example, address: 127.0.0.1}]
  allow_requests: [{host: b.example, methods: GET, paths: /v1/**}]
  host_ports: [5432]
  publish: 3000
  credentials: [{variable: B_KEY, hosts: b.example}]
profiles:
  review: {allow_hosts: c.example, github: read, time_limit: 5m, mcp_servers: docs, tools: WebSearch}
`

func profileNamed(name string) Profile {
	return Profiles()[slices.IndexFunc(Profiles(), func(p Profile) bool { return p.Name == name })]
}

func TestUnattendedProfilesInheritNoWayOut(t *testing.T) {
	p, err := Default().Extend("p.yaml", []byte(sandboxKeys))
	if err != nil {
		t.Fatal(err)
	}
	if s := p.Sandbox(profileNamed("default")); !s.AllowNetwork || len(s.Hosts) != 1 || len(s.Credentials) != 1 || s.GitHub != "write" || s.TimeLimit != 0 {
		t.Errorf("default: %+v", s)
	}
	if s := p.Sandbox(profileNamed("implement")); !reflect.DeepEqual(s.Reach, Reach{GitHub: "none"}) || s.Tier != "fallback" || s.TimeLimit != time.Hour {
		t.Errorf("implement: %+v", s)
	}
	if s := p.Sandbox(profileNamed("review")); len(s.Hosts) != 1 || s.Hosts[0].Name != "c.example" || s.GitHub != "read" || s.TimeLimit != 5*time.Minute {
		t.Errorf("review: %+v", s)
	}
}

func TestAnUntrustedFileCanOnlyHideMore(t *testing.T) {
	p, err := Default().Tighten("p.yaml", []byte(sandboxKeys))
	if err != nil {
		t.Fatal(err)
	}
	for _, profile := range Profiles() {
		want := Default().Sandbox(profile)
		want.Hide = []string{"**/*.pem"}
		if got := p.Sandbox(profile); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", profile.Name, got)
		}
	}
	if len(p.Ignored()) != 3 {
		t.Errorf("ignored: %q", p.Ignored())
	}
}
