//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/login"
	"github.com/cordon/cordon/internal/contain/egress/login/logintest"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// subscriber is a machine whose agent has a login and no key. The providers'
// own names lead to local stand-ins, by way of the company's proxy.
type subscriber struct {
	*machine
	*logintest.Issuer
	agent agent
	file  string
}

func newSubscriber(t *testing.T, a agent, life time.Duration) *subscriber {
	s := &subscriber{machine: newMachine(t), Issuer: &logintest.Issuer{Agent: a.name}, agent: a}
	s.file = s.home + "/" + s.Path()
	s.write(s.file, s.LogIn(life))
	s.agent.settings = func(m *machine) {
		m.writeOnce(m.home+"/.codex/config.toml", "analytics.enabled = false\nfeatures = {plugins = false, apps = false, enable_request_compression = false}\n")
		m.writeOnce(m.home+"/.gemini/settings.json", `{"security": {"auth": {"selectedType": "oauth-personal"}}, "privacy": {"usageStatisticsEnabled": false}}`)
	}
	s.agent.env = func(*machine) []string {
		return []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "IS_SANDBOX=1", "NO_BROWSER=true", noRelaunch}
	}
	s.useCompanyProxy(s.serve)
	return s
}

// useCompanyProxy has handler answer for every name, so that none is looked up.
func (m *machine) useCompanyProxy(handler http.HandlerFunc) {
	company := egresstest.New(m.t, egress.Config{Open: true}, handler)
	root := company.Dir + "/company.pem"
	m.env = append(m.env, "https_proxy=http://"+company.Address, "HTTPS_PROXY=http://"+company.Address, "no_proxy=127.0.0.1", "NO_PROXY=127.0.0.1",
		"NODE_EXTRA_CA_CERTS="+root, "CODEX_CA_CERTIFICATE="+root)
}

func (s *subscriber) serve(w http.ResponseWriter, r *http.Request) {
	if s.Answer(w, r) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	method, codeAssist := strings.CutPrefix(r.URL.Path, "/v1internal:")
	switch {
	case !s.Accepts(r):
		http.Error(w, `{"error": {"type": "authentication_error", "message": "the token is void"}}`, http.StatusUnauthorized)
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
	case strings.HasSuffix(r.URL.Path, "/accounts/check"):
		io.WriteString(w, `{"accounts": [{"id": "account-1", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]}`)
	case r.URL.Path == "/tokeninfo":
		io.WriteString(w, `{"scope": "openid", "expires_in": 3600}`)
	case method == "loadCodeAssist":
		io.WriteString(w, `{"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project-1"}`)
	case codeAssist && strings.HasSuffix(method, "enerateContent"):
		s.serveCodeAssist(w, r, method)
	case codeAssist:
		io.WriteString(w, "{}")
	default:
		s.model.ServeHTTP(w, r)
	}
}

// serveCodeAssist speaks Gemini's API in the envelope that a Google login puts it in.
func (s *subscriber) serveCodeAssist(w http.ResponseWriter, r *http.Request, method string) {
	var envelope struct {
		Model   string
		Request json.RawMessage
	}
	json.NewDecoder(r.Body).Decode(&envelope)
	inner := httptest.NewRecorder()
	s.model.ServeHTTP(inner, httptest.NewRequest(http.MethodPost, "/v1beta/models/"+envelope.Model+":"+method+"?"+r.URL.RawQuery, bytes.NewReader(envelope.Request)))
	w.Header().Set("Content-Type", inner.Header().Get("Content-Type"))
	for line := range strings.Lines(inner.Body.String()) {
		if data, isEvent := strings.CutPrefix(strings.TrimSpace(line), "data: "); isEvent {
			fmt.Fprintf(w, "data: {\"response\": %s}\n\n", data)
		} else if data != "" {
			fmt.Fprintf(w, `{"response": %s}`, data)
		}
	}
}

// containLoudly is contain, but also returns what Cordon says.
func (s *subscriber) containLoudly(flags string, args ...string) string {
	s.t.Helper()
	s.agent.settings(s.machine)
	out, err := s.try(s.keyAndModel(s.agent), "sh", slices.Concat([]string{"-c", "cordon run " + flags + ` -- "$@" 2>&1`, "sh", s.agent.name}, args)...)
	must(s.t, err)
	return out
}

func (s *subscriber) wantRefreshes(n int) {
	s.t.Helper()
	if got, file := len(s.Refreshes()), s.read(s.file); got != n || !s.IsCurrent(file) {
		s.t.Errorf("%d refreshes, want %d; the user's file holds %s", got, n, file)
	}
}

// wantRefreshesAlike compares the first, which is Cordon's, with the last, which is the agent's.
func (s *subscriber) wantRefreshesAlike() {
	s.t.Helper()
	all := s.Refreshes()
	for _, field := range []string{"grant_type", "client_id", "client_secret", "basic", "resource"} {
		if all[0].Get(field) != all[len(all)-1].Get(field) {
			s.t.Errorf("Cordon's %s is not the agent's own", field)
		}
	}
}

// A login that has expired at the start, and is revoked halfway, serves the whole
// run, and afterwards the agent outside. Only there can a build read it.
func TestContainedAgentUsesItsLogin(t *testing.T) {
	t.Parallel()
	for _, a := range allAgents {
		t.Run(a.name, func(t *testing.T) {
			const prompt, again, answer = "Build it.", "Build it once more.", "It is built."
			s := newSubscriber(t, a, -time.Hour)
			s.write("Makefile", "all:\n\t-{ cat ~/"+s.Path()+" "+s.file+"; env; } > seen.txt\n")
			build := mockmodel.Use(a.shell("make"))
			revoke := func(c mockmodel.Conversation) mockmodel.Reply {
				s.wantRefreshes(1) // at once, not at the end
				s.Revoke()
				return build(c)
			}
			s.script(script(prompt, revoke, mockmodel.Say(answer)), script(again, build, mockmodel.Say(answer)))
			sawToken := func() bool {
				return slices.ContainsFunc(s.Issued(), func(token string) bool { return strings.Contains(s.read("seen.txt"), token) })
			}

			out := s.containLoudly("", a.args(prompt)...)

			if !strings.Contains(out, answer) || strings.Contains(out, "cordon: blocked") {
				t.Error(out)
			}
			wantIn(t, "what the build saw", s.read("seen.txt"), "oken", "PATH=")
			wantIn(t, "the user's file", s.read(s.file), logintest.Other)
			if s.wantRefreshes(2); sawToken() {
				t.Error("the build saw a token")
			}
			for _, token := range s.Issued() {
				s.wantNotInState(token)
			}

			s.Revoke()
			if a.name == "gemini" { // which takes a 401 at its start for a logout
				s.write(s.file, s.LogIn(-time.Hour))
			}
			wantIn(t, "the output outside", s.prompt(s.agent, again), answer)
			if s.wantRefreshes(3); !sawToken() {
				t.Error("outside, the build saw no token")
			}
			s.wantRefreshesAlike()
		})
	}
}

// While Claude Code refreshes outside, a run waits, and then takes its result.
func TestARunWaitsForClaudesOwnRefresh(t *testing.T) {
	s := newSubscriber(t, claudeCode, -time.Hour)
	s.script(script("Say hello.", mockmodel.Say("Hello.")))
	ours, err := login.Open("claude", s.file)
	must(t, err)
	s.OnRefresh = func() { s.wantToWait(ours) }

	s.prompt(s.agent, "Say hello.")

	token, err := ours.Token(t.Context(), noWayOut{}, "")
	must(t, err)
	wantIn(t, "the user's file", s.read(s.file), token)
	s.wantRefreshes(1)
}

// newSignedIn has a key for the model, and an expired sign-in to an MCP server. Its
// model answers once the agent has listed that server's tools.
func newSignedIn(t *testing.T, a agent) *subscriber {
	s := &subscriber{machine: newMachine(t), Issuer: &logintest.Issuer{Agent: a.name, MCP: true}, agent: a}
	s.file = s.home + "/" + s.Path()
	s.write(s.file, s.LogIn(-time.Hour))
	listed := make(chan struct{}, 100)
	s.script(script("Say hello.", func(mockmodel.Conversation) mockmodel.Reply {
		select {
		case <-listed:
		case <-time.After(timeLimit / 2):
			t.Error("the agent did not list the tools")
		}
		return mockmodel.Reply{Text: "Hello."}
	}))
	server := mcp.NewServer(&mcp.Implementation{Name: "demo", Version: "1"}, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				listed <- struct{}{}
			}
			return next(ctx, method, r)
		}
	})
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true})
	s.useCompanyProxy(func(w http.ResponseWriter, r *http.Request) {
		if s.Answer(w, r) {
			return
		} else if s.Accepts(r) {
			tools.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	codexCLI.settings(s.machine)
	s.write(s.home+"/.codex/config.toml", s.read(s.home+"/.codex/config.toml")+fmt.Sprintf("mcp_servers.demo = {url = %q, required = true}\n", logintest.ServerURL))
	s.write(s.home+"/.claude.json", fmt.Sprintf(`{"mcpServers": {"demo": {"type": "http", "url": %q}}}`, logintest.ServerURL))
	s.write(s.home+"/.gemini/settings.json", fmt.Sprintf(`{"mcpServers": {"demo": {"httpUrl": %q}},
		"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}}`, logintest.ServerURL))
	return s
}

func TestContainedAgentUsesItsSignIn(t *testing.T) {
	t.Parallel()
	for _, a := range allAgents {
		t.Run(a.name, func(t *testing.T) {
			s := newSignedIn(t, a)
			wantIn(t, "the plan", s.containLoudly("--dry-run"), "MCP server demo will fail", "cordon allow mcp.example")

			out := s.containLoudly("--allow-host mcp.example", a.args("Say hello.")...)

			if s.wantRefreshes(1); strings.Contains(out, "will fail") || strings.Contains(out, "blocked") {
				t.Error(out)
			}
			for _, token := range s.Issued() {
				s.wantNotInState(token)
			}
			if a.name == "gemini" { // which looks up the issuer's name itself, and has no lock
				return
			}
			s.write(s.file, s.LogIn(-time.Hour))
			ours, err := login.OpenServers(a.name, s.file, func(string) string { return "" })
			must(t, err)
			s.OnRefresh = func() { s.wantToWait(ours[0].Login) }
			s.prompt(a, "Say hello.")
			s.wantRefreshes(2)
			s.wantRefreshesAlike()
		})
	}
}

// wantToWait is for a moment at which the agent outside holds its lock.
func (s *subscriber) wantToWait(ours *login.Login) {
	ctx, giveUp := context.WithTimeout(s.t.Context(), 200*time.Millisecond)
	defer giveUp()
	if _, err := ours.Token(ctx, noWayOut{}, ""); !errors.Is(err, context.DeadlineExceeded) {
		s.t.Errorf("the run did not wait: %v", err)
	}
}

type noWayOut struct{}

func (noWayOut) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("it tried a refresh of its own")
}
