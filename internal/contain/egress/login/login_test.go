//go:build unix

package login

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
	"github.com/cordon/cordon/internal/contain/egress/login/logintest"
)

const expired, fresh = -time.Hour, 5 * time.Hour

// user has logged in to an agent.
type user struct {
	*logintest.Issuer
	t    *testing.T
	path string
}

func eachAgent(t *testing.T, life time.Duration, test func(*testing.T, *user)) {
	for _, agent := range logintest.Agents {
		t.Run(agent, func(t *testing.T) { test(t, newUser(t, agent, life)) })
		t.Run(agent+" MCP", func(t *testing.T) { test(t, userOf(t, &logintest.Issuer{Agent: agent, MCP: true}, life)) })
	}
}

func newUser(t *testing.T, agent string, life time.Duration) *user {
	return userOf(t, &logintest.Issuer{Agent: agent}, life)
}

func userOf(t *testing.T, issuer *logintest.Issuer, life time.Duration) *user {
	u := &user{Issuer: issuer, t: t}
	u.path = filepath.Join(t.TempDir(), u.Path())
	os.Mkdir(filepath.Dir(u.path), 0o700)
	u.write(u.LogIn(life))
	return u
}

func (u *user) write(content string) {
	if err := os.WriteFile(u.path, []byte(content), 0o600); err != nil {
		u.t.Error(err)
	}
}

func (u *user) file() string { return string(lab.Must(os.ReadFile(u.path))) }

// wantRefreshes also checks that the user is still logged in.
func (u *user) wantRefreshes(n int) {
	u.t.Helper()
	if got := len(u.Refreshes()); got != n || !u.IsCurrent(u.file()) || !strings.Contains(u.file(), logintest.Other) {
		u.t.Errorf("%d refreshes, want %d; the file holds %s", got, n, u.file())
	}
}

// serve is a model that tells all it knows.
func (u *user) serve(w http.ResponseWriter, r *http.Request) {
	if u.Answer(w, r) {
		return
	}
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("X-Echo", r.Header.Get("Authorization"))
	if !u.Accepts(r) || r.URL.Path == "/forbidden" {
		w.WriteHeader(http.StatusUnauthorized)
	}
	fmt.Fprintf(w, "heard %s with %s %s", body, r.Header.Get("Authorization"), base64.StdEncoding.EncodeToString([]byte(r.Header.Get("Authorization"))))
	for _, token := range u.Issued() {
		if strings.Contains(u.file(), token) {
			fmt.Fprint(w, " ", token)
		}
	}
}

// run is one sandbox's proxy.
type run struct {
	*lab.World
	*user
	login  *Login
	copied Masked
	bearer string
}

func (u *user) open() *Login {
	if u.MCP {
		return lab.Must(OpenServers(u.Agent, u.path, func(string) string { return "" }))[0].Login
	}
	return lab.Must(Open(u.Agent, u.path))
}

func (u *user) start() *run {
	l := u.open()
	r := &run{user: u, login: l, copied: l.Mask("key")}
	r.bearer = "Authorization: Bearer " + r.copied.Placeholder
	r.World = lab.New(u.t, egress.Config{Rules: lab.Allow("other.example"), Stubs: r.copied.Stubs, Credentials: []egress.Credential{
		{Name: "login", Secret: l.Secrets()[0], Placeholder: r.copied.Placeholder, Hosts: lab.Hosts("model.example"), Model: true, Login: l},
	}}, u.serve)
	if u.Agent == "gemini" && !u.MCP {
		form := url.Values{"refresh_token": {r.copied.File["refresh_token"].(string)}, "client_id": {geminiClient}, "client_secret": {"built-in"}}
		r.wantNoToken(r.Passes("POST https://oauth2.googleapis.com/token " + form.Encode()))
	}
	return r
}

func (r *run) wantNoToken(text string) {
	r.t.Helper()
	for _, token := range r.Issued() {
		if strings.Contains(text, token) {
			r.t.Errorf("the sandbox got a token: %s", text)
		}
	}
}

func (r *run) ask(path string, want int) string {
	r.t.Helper()
	status, body := r.Do("POST https://model.example"+path+" question", r.bearer)
	if r.wantNoToken(body); status != want || want == http.StatusOK && !strings.Contains(body, "heard question") {
		r.t.Errorf("got %d %s, want %d", status, body, want)
	}
	return body
}

func TestTokenGoesToTheModelAlone(t *testing.T) {
	eachAgent(t, fresh, func(t *testing.T, u *user) {
		before := u.file()
		r := u.start()
		r.wantNoToken(string(lab.Must(json.Marshal(r.copied.File))))
		r.ask("/", http.StatusOK)
		if status, body := r.Do("GET https://other.example/", r.bearer); status != http.StatusUnauthorized || !strings.Contains(body, r.copied.Placeholder) {
			t.Errorf("another host answered %d %s", status, body)
		}
		r.Refuses(egress.RuleCredential, "GET https://model.example/", "X-Api-Key: "+r.copied.Placeholder)
		r.Refuses(egress.RuleCredential, "GET http://model.example/", r.bearer)
		r.Seen()
		for _, issuer := range []string{"platform.claude.com/v1/oauth/token", "auth.openai.com/oauth/token", "oauth2.googleapis.com/token", "www.googleapis.com/upload"} {
			r.Refuses(egress.RuleUnknownHost, "POST https://"+issuer+" refresh_token=theirs")
		}
		if _, dialled := r.Seen(); len(dialled) > 0 || u.file() != before {
			t.Errorf("dialled %v; the file holds %s", dialled, u.file())
		}
	})
}

func TestRunsShareOneRefresh(t *testing.T) {
	for _, life := range []time.Duration{expired, refreshMargin / 2} {
		eachAgent(t, life, func(t *testing.T, u *user) {
			var all sync.WaitGroup
			for _, r := range []*run{u.start(), u.start(), u.start()} {
				all.Go(func() { r.ask("/", http.StatusOK) })
				all.Go(func() { r.ask("/", http.StatusOK) })
			}
			all.Wait()
			u.wantRefreshes(1)
			if info := lab.Must(os.Stat(u.path)); info.Mode().Perm() != 0o600 {
				t.Errorf("the file's mode is %v", info.Mode())
			}
		})
	}
}

func TestRejectionLeadsToOneRefreshThatIsKept(t *testing.T) {
	eachAgent(t, fresh, func(t *testing.T, u *user) {
		r, other := u.start(), u.start()
		u.Revoke()
		r.ask("/", http.StatusOK)
		u.wantRefreshes(1)
		other.ask("/", http.StatusOK)
		for range 3 {
			r.ask("/forbidden", http.StatusUnauthorized)
			r.ask("/", http.StatusOK)
		}
		u.wantRefreshes(1)
	})
}

func TestWhatTheUserDoesOutsideStands(t *testing.T) {
	eachAgent(t, fresh, func(t *testing.T, u *user) {
		r := u.start()
		u.write("") // half rewritten
		r.ask("/", http.StatusOK)
		os.Remove(u.path)
		if status, body := r.Do("GET https://model.example/", r.bearer); status != http.StatusUnauthorized || !strings.Contains(body, "logged out") {
			t.Errorf("after a logout: %d %s", status, body)
		}
		u.write(u.LogIn(fresh))
		r.ask("/", http.StatusOK)
		u.wantRefreshes(0)

		u.write(u.LogIn(expired))
		theirs := (&logintest.Issuer{Agent: u.Agent, MCP: u.MCP}).LogIn(fresh)
		u.OnRefresh = func() { u.write(theirs) }
		r.Do("GET https://model.example/", r.bearer)
		if err := r.login.Close(); err != nil || u.file() != theirs {
			t.Errorf("a login made during a refresh became %s: %v", u.file(), err)
		}
	})
}

func TestCodexsOwnRefreshGetsPlaceholders(t *testing.T) {
	u := newUser(t, "codex", fresh)
	r := u.start()
	body := r.Passes("POST https://auth.openai.com/oauth/token " + string(lab.Must(json.Marshal(r.copied.File["tokens"]))))
	if r.wantNoToken(body); !strings.Contains(body, r.copied.Placeholder) {
		t.Errorf("got %s", body)
	}
	u.wantRefreshes(0)
}

func TestAnotherAccountIsNotUsed(t *testing.T) {
	u := newUser(t, "codex", fresh)
	r := u.start()
	r.ask("/", http.StatusOK)
	u.write(strings.Replace(u.LogIn(fresh), "account-1", "account-2", 1))
	r.ask("/", http.StatusUnauthorized)
	u.start().ask("/", http.StatusOK)
}

func TestRefusedRefreshIsExplainedAndNotRepeated(t *testing.T) {
	eachAgent(t, expired, func(t *testing.T, u *user) {
		r, before := u.start(), u.file()
		elsewhere := u.LogIn(fresh)
		for range 2 {
			if body := r.ask("/", http.StatusUnauthorized); !strings.Contains(body, "log in again") {
				t.Errorf("the agent was told %s", body)
			}
		}
		if len(u.Refreshes()) != 1 || u.file() != before || !errors.Is(r.login.Close(), egress.ErrSignedOut) {
			t.Errorf("%d refreshes; the file holds %s", len(u.Refreshes()), u.file())
		}
		u.write(elsewhere)
		u.start().ask("/", http.StatusOK)
	})
}

// transport stands for the way to the issuer.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestBadRepliesChangeNothing(t *testing.T) {
	for reply, status := range map[string]int{"": 200, "<html>": 200, `{"access_token": "a\r\nb"}`: 200, `{"refresh_token": "r"}`: 200, `{"access_token": "a"}`: 503} {
		via := transport(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}, nil
		})
		for life, works := range map[time.Duration]bool{expired: false, refreshMargin / 2: true} {
			u := newUser(t, "claude", life)
			before := u.file()
			_, err := lab.Must(Open(u.Agent, u.path)).Token(t.Context(), via, "")
			if (err == nil) != works || errors.Is(err, egress.ErrSignedOut) || u.file() != before {
				t.Errorf("%q with %s to live: %v; the file holds %s", reply, life, err, u.file())
			}
		}
	}
}

func TestRefreshOutlastsItsRequest(t *testing.T) {
	u := newUser(t, "claude", expired)
	r := u.start()
	ctx, cancel := context.WithCancel(t.Context())
	u.OnRefresh = cancel
	r.login.Token(ctx, r.Direct().Transport, "")
	u.wantRefreshes(1)
}

func TestRefreshIsSavedOnceItCanBe(t *testing.T) {
	u := newUser(t, "codex", expired)
	r, before := u.start(), u.file()
	u.OnRefresh = func() { u.write("{") }
	r.ask("/", http.StatusOK)
	if r.login.Close() == nil {
		t.Error("the user was not told")
	}
	u.write(before)
	if err := r.login.Close(); err != nil {
		t.Error(err)
	}
	u.wantRefreshes(1)
}

// unwritable has a write lock that cannot be made, which fails a save even for root.
type unwritable struct{ codex }

func (unwritable) locks(path string) (refresh, write locks) {
	return locks{}, locks{folders: []string{path + "/lock"}}
}

func TestNoRefreshThatCouldNotBeSaved(t *testing.T) {
	u := newUser(t, "codex", expired)
	r := u.start()
	r.login.issuer = unwritable{}
	r.ask("/", http.StatusBadGateway)
	u.wantRefreshes(0)
	u.start().ask("/", http.StatusOK)
}

func TestClaudesOwnLockIsHonoured(t *testing.T) {
	for _, name := range []string{".claude/.oauth_refresh.lock", ".claude.lock"} {
		u := newUser(t, "claude", expired)
		r, folder := u.start(), filepath.Join(u.path, "../..", name)
		os.Mkdir(folder, 0o700)
		waiting, giveUp := context.WithTimeout(t.Context(), 2*lockPoll)
		if _, err := r.login.Token(waiting, r.Direct().Transport, ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s is held: %v", name, err)
		}
		giveUp()
		u.wantRefreshes(0)

		dead := time.Now().Add(-2 * staleAfter)
		os.Chtimes(folder, dead, dead)
		u.OnRefresh = func() {
			if info, err := os.Stat(folder); err != nil || !info.ModTime().After(dead) {
				t.Errorf("%s is not held during the refresh", name)
			}
		}
		r.ask("/", http.StatusOK)
		if u.wantRefreshes(1); os.Remove(folder) == nil {
			t.Errorf("%s was left", name)
		}
	}
}

func TestSignInServesItsServerAlone(t *testing.T) {
	u := userOf(t, &logintest.Issuer{Agent: "claude", MCP: true}, fresh)
	l := u.open()
	copied := l.Mask("key")
	w := lab.New(t, egress.Config{Rules: lab.Allow("mcp.example"), Credentials: []egress.Credential{
		{Name: "sign-in", Secret: l.Secrets()[0], Placeholder: copied.Placeholder, Hosts: lab.Hosts("mcp.example"), Login: l, Under: "/mcp"},
	}}, u.serve)
	for path, want := range map[string]int{"/mcp": 200, "/mcp/a?b": 200, "/": 401, "/mcpx": 401, "/mcp/../api": 401, "/mcp/%2e%2e/api": 401} {
		if status, body := w.Do("POST https://mcp.example"+path, "Authorization: Bearer "+copied.Placeholder); status != want {
			t.Errorf("%s: got %d %s, want %d", path, status, body, want)
		}
	}
	w.Passes("GET https://mcp.example/downloads", "Authorization: Bearer another-token")
	w.Refuses(egress.RuleCredential, "GET https://mcp.example/mcp", "Authorization: Bearer another-token")
	if text := fmt.Sprint(copied.File); strings.Contains(text, "its-secret") || !strings.Contains(text, "client-1") {
		t.Errorf("the agent gets %s", text)
	}
}

func TestServerCannotNameThisMachine(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"https://a.example", "https://b.example/token"}: true, {"http://localhost:1", "http://127.0.0.1:2"}: true,
		{"https://a.example", "http://b.example"}: false, {"https://a.example", "http://localhost:2"}: false,
		{"https://a.example", "https://127.0.0.1"}: false, {"https://a.example", "file:///x"}: false, {"", ""}: false,
	} {
		if isSafeURL(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestOpen(t *testing.T) {
	u := newUser(t, "claude", fresh)
	good := u.file()
	for content, want := range map[string]string{
		good: "login", "\ufeff" + good + "\r\n": "login", "": "none", "{}": "none", "[]": "none", "null": "none", `{"claudeAiOauth": {"accessToken": 1}}`: "none",
		good[:len(good)/2]: "error", strings.Repeat("[", 1<<20): "error",
	} {
		u.write(content)
		l, err := Open(u.Agent, u.path)
		if (l != nil) != (want == "login") || (err != nil) != (want == "error") {
			t.Errorf("%.80q: got %v, want %s", content, err, want)
		}
	}
}
