package egress_test

import (
	"bufio"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

func newSecret(prefix string) string { return prefix + rand.Text() + strings.ToLower(rand.Text()) }

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func credential(hosts ...string) egress.Credential {
	secret := newSecret("sk-")
	return egress.Credential{Name: "key", Secret: secret, Placeholder: egress.Placeholder(secret), Hosts: lab.Hosts(hosts...), Model: true}
}

// recorder echoes requests, and keeps the last as the server saw it.
func recorder() (http.HandlerFunc, func() string) {
	seen := make(chan string, 1000)
	return func(w http.ResponseWriter, r *http.Request) {
			seen <- string(lab.Must(httputil.DumpRequest(r, true)))
			echo(w, r)
		}, func() (last string) {
			for len(seen) > 0 {
				last = <-seen
			}
			return last
		}
}

func TestPlaceholder(t *testing.T) {
	for _, prefix := range []string{"sk-ant-api03-", "ghp_", "AIza", ""} {
		secret := newSecret(prefix)
		got := egress.Placeholder(secret)
		if !strings.HasPrefix(got, prefix) || len(got) != len(secret) || got == egress.Placeholder(secret) || strings.Contains(got, secret[len(prefix):][:6]) {
			t.Errorf("Placeholder(%q) = %q", secret, got)
		}
	}
}

func TestSecretGoesOnlyWhereCredentialsDo(t *testing.T) {
	key, other := credential("api.example", "local.example", "localhost:80"), credential("other.example")
	handler, last := recorder()
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key, other}, Rules: lab.Allow("a.example"),
		Resolve: map[string]netip.Addr{"local.example": netip.MustParseAddr("127.0.0.1")}}, handler)
	const api = "POST https://api.example/"
	for _, format := range []func(string) string{
		func(s string) string { return "Authorization: Bearer " + s },
		func(s string) string { return "Authorization: token " + s },
		func(s string) string { return "Authorization: Basic " + s },
		func(s string) string { return "Authorization: " + basic("x-access-token:"+s) },
		func(s string) string { return "Authorization: " + basic(s+":") },
		func(s string) string { return "X-Api-Key: " + s },
		func(s string) string { return "X-Goog-Api-Key: " + s },
		func(s string) string { return "Private-Token: " + s },
	} {
		lacks(t, w.Passes(api, format(key.Placeholder)), key.Secret, format(key.Secret))
		contains(t, last(), format(key.Secret))
		w.Refuses(egress.RuleCredential, api, format(newSecret("sk-")))
		w.Refuses(egress.RuleCredential, api, format(other.Placeholder))
		w.Refuses(egress.RuleCredential, api, format(key.Placeholder), format(newSecret("")))
	}
	lacks(t, w.Passes(api+"?alt=sse&key="+key.Placeholder+"&b=1"), key.Secret)
	contains(t, last(), "?alt=sse&key="+key.Secret+"&b=1")
	w.Passes(api+"?key=colour", "Idempotency-Key: "+newSecret(""))
	w.Refuses(egress.RuleCredential, api+"?a=1;%6bey="+newSecret(""))
	w.Refuses(egress.RuleCredential, api, "Authorization: "+basic(newSecret("")+":"+key.Placeholder))

	bearer := "Authorization: Bearer " + key.Placeholder
	w.Passes(api+key.Placeholder+"?q="+key.Placeholder+" "+key.Placeholder, "X-Note: "+key.Placeholder, "Cookie: login=1")
	lacks(t, last(), key.Secret, "Cookie")
	w.Passes("GET https://a.example/", bearer)
	lacks(t, last(), key.Secret)
	w.Refuses(egress.RuleCredential, "GET http://api.example/", bearer)
	w.Refuses(egress.RuleRequest, "TRACE https://api.example/", bearer)
	w.Passes("GET http://local.example/", bearer)
	contains(t, last(), key.Secret)
	talk(direct(t, w, "127.0.0.1:80"), "GET / HTTP/1.0\r\nHost: localhost\r\n"+bearer+"\r\n\r\n")
	contains(t, last(), key.Secret)

	w.Do("GET https://api.example/"+key.Secret+"?key="+key.Placeholder, bearer)
	lacks(t, fmt.Sprint(w.Decisions()), key.Secret)
	if status, _ := w.Do("GET https://api.example/", bearer, "Connection: Upgrade", "Upgrade: websocket"); status != http.StatusUpgradeRequired {
		t.Errorf("a WebSocket got %d, want 426, on which clients fall back", status)
	}
}

func TestCredentialOpensHostOnlyIfAsked(t *testing.T) {
	closed, open := credential("closed.example"), credential("open.example")
	closed.Model, open.Model, open.Allow = false, false, true
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{closed, open}}, echo)
	w.Refuses(egress.RuleUnknownHost, "GET https://closed.example/", "X-Api-Key: "+closed.Placeholder)
	w.Passes("GET https://open.example/", "X-Api-Key: "+open.Placeholder)
	w.Refuses(egress.RuleUnknownHost, "GET https://open.example/")
}

func TestSecretIsNotSentToAnImpostor(t *testing.T) {
	key := credential("api.example:444")
	handler, last := recorder()
	impostor := lab.New(t, egress.Config{Open: true}, handler)
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}}, echo)
	w.Port(444, func(c net.Conn) { impostor.ServeDirect(c, host.Address{Name: "api.example", Port: 443}) })
	_, told := w.Do("GET https://api.example:444/", "X-Api-Key: "+key.Placeholder)
	contains(t, told, "certificate")
	lacks(t, last(), key.Secret)
}

func TestSecretNeverComesBack(t *testing.T) {
	key := credential("api.example")
	replies := map[string]func(w http.ResponseWriter){
		"header":      func(w http.ResponseWriter) { w.Header().Set("X-Echo", "is "+key.Secret) },
		"header-name": func(w http.ResponseWriter) { w.Header().Set("X-"+key.Secret, "1") },
		"early-hint":  func(w http.ResponseWriter) { w.Header().Set("Link", key.Secret); w.WriteHeader(103) },
		"redirect":    func(w http.ResponseWriter) { w.Header().Set("Location", "/?k="+key.Secret); w.WriteHeader(302) },
		"trailer": func(w http.ResponseWriter) {
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"X-Echo", key.Secret)
		},
		"split": func(w http.ResponseWriter) {
			for _, c := range []byte("<" + key.Secret + ">") {
				w.Write([]byte{c})
				w.(http.Flusher).Flush()
			}
		},
		"gzip": func(w http.ResponseWriter) {
			w.Header().Set("Content-Encoding", "gzip")
			z := lab.Must(gzip.NewWriterLevel(w, gzip.NoCompression))
			io.WriteString(z, key.Secret)
			z.Close()
		},
		"unknown-coding": func(w http.ResponseWriter) { w.Header().Set("Content-Encoding", "br"); io.WriteString(w, key.Secret) },
		"not-http": func(w http.ResponseWriter) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			io.WriteString(conn, key.Secret+"\r\n\r\n")
			conn.Close()
		},
	}
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}, Rules: lab.Allow("control.example")},
		func(w http.ResponseWriter, r *http.Request) { replies[r.URL.Path[1:]](w) })
	for name := range replies {
		for site, leaks := range map[string]bool{"api.example": false, "control.example": true} {
			raw := talk(secure(w, direct(t, w, site+":443"), site), strings.Replace(get(site), "/", "/"+name, 1))
			seen := strings.ToLower(strings.ReplaceAll(raw, "\r\n1\r\n", ""))
			if strings.Contains(seen, strings.ToLower(key.Secret)) != leaks || raw == "" {
				t.Errorf("%s from %s: %q", name, site, raw)
			}
		}
	}
}

func TestEventsAreNotDelayed(t *testing.T) {
	key := credential("api.example")
	next := make(chan string)
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}}, func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		for event := range next {
			io.WriteString(w, event)
			w.(http.Flusher).Flush()
		}
	})
	defer close(next)
	events := bufio.NewReader(lab.Must(w.Client.Post("https://api.example/", "", strings.NewReader("{}"))).Body)
	for sent, want := range map[string]string{"data: sk-\n": "data: sk-\n", "data: " + key.Secret + "\n": "data: " + key.Placeholder + "\n"} {
		next <- sent
		contains(t, lab.Must(events.ReadString('\n')), want)
	}
}
