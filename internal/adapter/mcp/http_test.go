package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/cordon/cordon/internal/adapter/sse"
)

func (m *machine) connectTo(handler http.HandlerFunc) (client wire, ended func() error) {
	p, e := m.proxy("web"), m.endpoint(handler)
	w, r, ended := m.stdio(func(ctx context.Context, in io.Reader, out io.Writer) error { return p.ServeURL(ctx, in, out, e) })
	return wire{m, w, bufio.NewReader(r)}, ended
}

func TestProxyAnswersWhatARemoteServerDoesNot(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	elsewhere := m.serveHTTP(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	for want, handler := range map[string]http.HandlerFunc{
		"--header":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"503":       func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"no answer": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirects": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		},
		"sent no answer": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", streamType)
			fmt.Fprint(w, ": working\n\n")
		},
	} {
		client, _ := m.connectTo(handler)
		client.send(callLine(1, "look", `{}`))
		wantIn(t, client.receive(), `"id":1,"error"`, want)
	}
}

func TestRemoteStreamIsResumed(t *testing.T) {
	t.Parallel()
	client, _ := newMachine(t).connectTo(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", streamType)
		switch {
		case r.Header.Get(sessionHeader) == "":
			w.Header().Set(sessionHeader, "s1")
			fmt.Fprint(w, "id: 7\nretry: 1\ndata:\n\n")
		case r.Header.Get("Last-Event-ID") == "7":
			fmt.Fprint(w, "data: {\"id\":1,\r\ndata: \"result\":{}}\r\n\r\n")
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	client.send(`{"id":1,"method":"initialize"}`)
	wantIn(t, client.receive(), `{"id":1, "result":{}}`)
}

func TestExpiredSessionIsRenewed(t *testing.T) {
	t.Parallel()
	var (
		mu         sync.Mutex
		handshakes int
		live       string // the session that has been initialised, if any
		down       bool
	)
	client, _ := newMachine(t).connectTo(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		m, _ := parseMessage(body)
		switch session := r.Header.Get(sessionHeader); {
		case m.method == "initialize" && down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case m.method == "initialize" && session == "":
			handshakes++
			w.Header().Set(sessionHeader, fmt.Sprint("s", handshakes))
			w.Write(response(m.id, "result", value(`{"protocolVersion":"2025-11-25"}`)))
		case m.method == "notifications/initialized":
			live = session
		case session != live || !m.isRequest():
			w.WriteHeader(http.StatusNotFound)
		default:
			w.Write(response(m.id, "result", object{{"content", array(textBlock("in " + session))}}.encode()))
		}
	})
	expire := func(staysDown bool) {
		mu.Lock()
		defer mu.Unlock()
		live, down = "", staysDown
	}
	client.send(`{"id":1,"method":"initialize"}`)
	client.receive()
	client.send(`{"method":"notifications/initialized"}`)
	client.send(callLine(2, "look", `{}`))
	wantIn(t, client.receive(), "in s1")

	expire(false)
	client.send(callLine(3, "look", `{}`))
	client.send(callLine(4, "look", `{}`))
	wantIn(t, client.receive(), "in s2")
	wantIn(t, client.receive(), "in s2")

	expire(true)
	client.send(callLine(5, "look", `{}`))
	wantIn(t, client.receive(), `"id":5,"error"`, "a new one could not be started", "503")
	expire(false)
	client.send(callLine(6, "look", `{}`))
	wantIn(t, client.receive(), "in s3")
}

func TestListenerKeepsOutOtherSitesAndPassesStatuses(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	url := m.serveHTTP(m.proxy("web").handler(m.endpoint(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("WWW-Authenticate", r.Header.Get("Authorization")+" has expired")
		http.Error(w, "sign in", http.StatusUnauthorized)
	}))))
	for _, tt := range []struct{ header, value, want string }{
		{"Authorization", "Bearer old", "401 Bearer old has expired sign in"},
		{"Origin", "http://localhost:3000", "401"},
		{"Origin", "https://evil.example", "403"},
		{"Host", "evil.example", "403"},
		{"Content-Encoding", "gzip", "415"},
	} {
		req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(callLine(1, "look", `{}`)))
		must(t, err)
		req.Header.Set(tt.header, tt.value)
		req.Host = req.Header.Get("Host")
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if got := fmt.Sprintf("%d %s %s", resp.StatusCode, resp.Header.Get("WWW-Authenticate"), body); !strings.HasPrefix(got, tt.want) {
			t.Errorf("%s: got %s", tt.value, got)
		}
	}
}

func recoded(r io.Reader) (out string) {
	readEvents(r, func(e sse.Event) bool {
		out += string(encodeEvent(e))
		return true
	})
	return out
}

func TestEventsSplitAtEveryByte(t *testing.T) {
	const stream = "\ufeff: hello\r\n\r\nid: 1\rdata: {\r\ndata:}\n\r\nevent: message\ndata\n\ndata: unfinished"
	const want = ": hello\n\nid: 1\ndata: { }\n\nevent: message\ndata: \n\n"
	for i := range len(stream) {
		if got := recoded(io.MultiReader(strings.NewReader(stream[:i]), strings.NewReader(stream[i:]))); got != want {
			t.Errorf("split at %d: %q", i, got)
		}
	}
}

// A client must find in the proxy's stream the events that the proxy found.
func FuzzEvents(f *testing.F) {
	f.Add("id: 1\rdata: {\r\ndata:}\n\r\n: x\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		whole := recoded(strings.NewReader(stream))
		if single, again := recoded(iotest.OneByteReader(strings.NewReader(stream))), recoded(strings.NewReader(whole)); single != whole || again != whole {
			t.Errorf("whole %q, by the byte %q, read again %q", whole, single, again)
		}
	})
}
