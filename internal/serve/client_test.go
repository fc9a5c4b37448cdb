package serve

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/config"
	"github.com/cordon/cordon/internal/daemon"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/safefile"
	"github.com/cordon/cordon/internal/store"
)

// newCertificate writes one for loopback, with its key, and returns it as an authority.
func newCertificate(t *testing.T, path string) string {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	must(t, safefile.Replace(path, append([]byte(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)))
	return certificate
}

// laptop is another machine, whose hooks and proxies ask a server.
type laptop struct {
	daemon.Client
	t         *testing.T
	workspace string
}

func newLaptop(t *testing.T, server config.Server) laptop {
	l := laptop{daemon.Client{Dirs: config.Dirs{Config: t.TempDir(), State: t.TempDir()}}, t, t.TempDir()}
	must(t, l.Dirs.SetServer(server))
	return l
}

func (l laptop) request(e event.Event) daemon.Request {
	return daemon.Request{Session: "s", Workspace: l.workspace, Events: []event.Event{e}}
}

func (l laptop) want(verdict event.Verdict, e event.Event) {
	l.t.Helper()
	if reply, err := l.Inspect(l.t.Context(), l.request(e)); err != nil || reply.Decisions[0].Verdict != verdict {
		l.t.Errorf("%s: want %s, got %+v, %v", e.Args, verdict, reply, err)
	}
}

func TestHooksOverTLS(t *testing.T) {
	location, pair := newStore(t), filepath.Join(t.TempDir(), "pair.pem")
	authority := newCertificate(t, pair)
	r := start(t, location, func(o *Options) { o.Tokenless, o.CertFile, o.KeyFile = false, pair, pair })
	server := config.Server{URL: strings.Replace(r.url, "http", "https", 1), Token: r.token("ann", store.Agent), CA: authority}
	l := newLaptop(t, server)

	l.want(event.Allow, shell("touch notes"))
	l.want(event.Deny, shell("rm "+l.Dirs.ServerFile()))

	// A workspace's file tightens, and loosens nothing.
	policy := "allow_hosts: [new.example]\nrules: [{name: notes, when: {path: notes}, action: deny}]"
	must(t, os.WriteFile(filepath.Join(l.workspace, ".cordon.yaml"), []byte(policy), 0o600))
	l.want(event.Deny, shell("touch notes"))
	l.want(event.Ask, shell("curl https://new.example"))

	// A result that the server never got makes calls ask until the next prompt.
	must(t, l.NoteGap(l.request(event.Event{Kind: event.ToolResult, Content: "missed"})))
	l.want(event.Ask, shell("ls"))
	l.want(event.Allow, prompt("Go on."))
	l.want(event.Allow, shell("ls"))

	// A tool that one machine's MCP proxy has pinned is withheld from another's once it changes.
	other := newLaptop(t, config.Server{URL: server.URL, Token: r.token("bob", store.Agent), CA: authority})
	for i, machine := range []laptop{l, other} {
		list := machine.request(event.Event{Kind: event.ManifestSeen, Server: "files"})
		list.Relay = &daemon.Relay{Definitions: []json.RawMessage{fmt.Appendf(nil, `{"name":"read","description":"Version %d."}`, i)}}
		if reply, err := machine.Inspect(t.Context(), list); err != nil || len(reply.Decisions[0].Stopped) != i {
			t.Errorf("list %d: %+v, %v", i, reply, err)
		}
	}

	r.policy("approvals: {wait: 5m}")
	waiting := l.request(shell("curl https://new.example"))
	waiting.AwaitApproval = true
	ctx, cancel := daemon.WithPulse(t.Context(), func() error {
		if all, _ := r.Store.Approvals(t.Context()); len(all) > 0 && all[0].Client == "ann" {
			r.Store.Answer(t.Context(), all[0].ID, event.Once, "ops")
		}
		return nil
	})
	defer cancel()
	if reply, err := l.Inspect(ctx, waiting); err != nil || reply.Decisions[0].Answer != event.Once {
		t.Errorf("a wait: %+v, %v", reply, err)
	}

	server.CA = newCertificate(t, pair+".next")
	if _, err := daemon.Who(t.Context(), server); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with another authority: %v", err)
	}
	must(t, os.Rename(pair+".next", pair))
	eventually(t, "the new certificate is served", func() bool {
		who, _ := daemon.Who(t.Context(), server)
		return who.Name == "ann"
	})
}

func TestOnlyADecisionIsTakenForOne(t *testing.T) {
	const allowed = `{"decisions":[{"verdict":"allow"}]}`
	type response struct {
		status int
		body   string
	}
	for name, c := range map[string]struct {
		responses []response
		want      string
	}{
		"a replica that is gone": {[]response{{502, "<html>"}, {200, allowed}}, ""},
		"all gone":               {[]response{{502, "<html>"}}, "502"},
		"a login page":           {[]response{{200, "<html>"}}, "not Cordon's"},
		"no decision":            {[]response{{200, "{}"}}, "incomplete"},
		"a redirect":             {[]response{{307, ""}, {200, allowed}}, "307"},
		"undecided":              {[]response{{200, ` {"error":"the cause"}`}}, "the cause"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "of the laptop") {
					t.Error("the environment's secrets were sent")
				}
				next := c.responses[min(int(calls.Add(1)), len(c.responses))-1]
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(next.status)
				io.WriteString(w, next.body)
			}))
			defer front.Close()
			l := newLaptop(t, config.Server{URL: front.URL, Token: "t"})
			req := l.request(event.Event{Kind: event.SessionStart})
			req.Secrets = []string{"PASSWORD=of the laptop"}
			if _, err := l.Inspect(t.Context(), req); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
