package mcp

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/hop/hoptest"
)

func TestMessagesAreLimitedInRate(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	p, start := m.proxy("mail"), time.Now()
	later := make(chan time.Duration, 1)
	p.messages().Now = func() time.Time {
		if len(later) > 0 {
			start = start.Add(<-later)
		}
		return start
	}
	client, server, _ := m.wires(p)
	for range messageRate.Burst - 1 {
		must(t, p.messages().Take(clientSender))
		must(t, p.messages().Take(serverSender))
	}
	client.passes(callLine(1, "look", `{}`), server)
	client.send(callLine(2, "look", `{}`))
	wantIn(t, client.receive(), `"id":2,"error"`, "more than 5000 messages a second")

	server.passes(ping, client)
	server.send(ping)
	server.send(`{"id":"a","method":"roots/list"}`)
	wantIn(t, server.receive(), `"id":"a","error"`, "more than 5000 messages a second")
	server.passes(resultLine(1, "an answer is never too soon"), client)

	later <- time.Second
	client.passes(callLine(2, "look", `{}`), server)
}

func TestBatchesAreLimited(t *testing.T) {
	_, client, server := newWires(t)
	client.send("[" + strings.Repeat(ping+",", maxPending) + ping + "]")
	wantIn(t, client.receive(), "more than 4096")
	client.passes("["+ping+","+ping+"]", server)
}

func TestServerThatDoesNotReadIsEnded(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	p := m.proxy("mail")
	p.Firewall, p.writeTimeout = allowAll{}, 100*time.Millisecond
	client, _, ended := m.wires(p)
	client.send(callLine(1, "look", `{"more":"than all buffers hold`+strings.Repeat(" ", maxMessage-1000)+`"}`))
	wantIn(t, client.receive(), `"id":1,"error"`, "stopped reading")
	wantIn(t, fmt.Sprint(ended()), "stopped reading")
}

// piped returns a proxy, and a server that runs on the clock of testing/synctest.
func piped(t *testing.T, server http.HandlerFunc) (*Proxy, *Endpoint) {
	e, err := NewEndpoint("http://server.example", nil)
	must(t, err)
	e.client.Transport = hoptest.Serve(t, server).Transport()
	return &Proxy{Name: "web", Firewall: allowAll{}, Log: io.Discard}, e
}

func silent(_ http.ResponseWriter, r *http.Request) {
	io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestSilentRemoteServerIsGivenUp(t *testing.T) {
	for line, want := range map[string]string{
		`{"id":1,"method":"initialize"}`: "no answer from server.example",
		callLine(1, "look", `{}`):        "the client has finished",
		ping:                             "",
	} {
		synctest.Test(t, func(t *testing.T) {
			p, e := piped(t, silent)
			var out lockedText
			must(t, p.ServeURL(t.Context(), strings.NewReader(line), &out, e))
			wantIn(t, out.String(), want)
		})
	}
}

func TestUndeliveredNotificationIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, e := piped(t, silent)
		var log lockedText
		p.Log = &log
		must(t, p.ServeURL(t.Context(), strings.NewReader(ping), io.Discard, e))
		wantIn(t, log.String(), "no answer from server.example")
	})
}

func TestClientThatDoesNotReadCannotKeepTheProxyAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, e := piped(t, silent)
		client, theirs := net.Pipe()
		defer client.Close()
		go io.WriteString(client, `{"id":1,"method":"initialize"}`+"\n")
		ctx, interrupt := context.WithTimeout(t.Context(), time.Second)
		defer interrupt()
		must(t, p.ServeURL(ctx, theirs, theirs, e))
	})
}

func listening(t *testing.T, server http.HandlerFunc) (*Proxy, *hoptest.Listener) {
	p, e := piped(t, server)
	l := hoptest.Listen(t)
	go p.Serve(t.Context(), l, e)
	return p, l
}

func post(length int, body string) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", length, body)
}

func accepting(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }

func TestListenerRefusesPastItsLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, l := listening(t, accepting)
		ask := func() string { return hoptest.Ask(l.Dial(), post(len(ping), ping)) }
		var held []net.Conn
		for range maxConnections {
			held = append(held, l.Dial())
		}
		wantIn(t, ask(), " 503 ", "1024 connections")
		for _, c := range held {
			c.Close()
		}
		synctest.Wait()
		wantIn(t, ask(), " 202 ")

		for p.messages().Take(httpSender) == nil {
		}
		wantIn(t, ask(), " 429 ", "Retry-After", "more than 5000")
		time.Sleep(time.Second)

		p.bodies.Limit = int64(len(ping)) + 5
		slow := l.Dial()
		io.WriteString(slow, post(100, "0123456789"))
		synctest.Wait()
		wantIn(t, ask(), " 429 ", "in memory")
		wantIn(t, hoptest.Ask(slow, ""), " 408 ")
		wantIn(t, ask(), " 202 ")
	})
}

func TestListenerDropsStalledClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hungUp := make(chan struct{})
		_, l := listening(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", streamType)
			w.(http.Flusher).Flush()
			time.Sleep(time.Hour) // a quiet stream is no stall
			fmt.Fprintf(w, "data: %s\n\n", ping)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			close(hungUp)
		})
		start := time.Now()
		if hoptest.Ask(l.Dial(), "GET / HTTP/1.1\r\nHo"); time.Since(start) != headerTimeout {
			t.Errorf("half a header took %v", time.Since(start))
		}
		client, start := l.Dial(), time.Now()
		io.WriteString(client, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		_, err := http.ReadResponse(bufio.NewReader(client), nil)
		must(t, err)
		if <-hungUp; time.Since(start) != time.Hour+hop.WriteTimeout {
			t.Errorf("a client that stopped reading took %v", time.Since(start))
		}
	})
}
