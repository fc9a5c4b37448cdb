package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/host"
)

// tunnel joins a client to the server that was dialled for it. One server may host many names, so TLS
// and HTTP must ask for the name that was allowed.
func (p *Proxy) tunnel(client *stream, server net.Conn, to host.Address, a access) {
	cut := func() { client.Close(); server.Close() }
	defer cut()
	defer context.AfterFunc(p.ctx, cut)()
	unwatch := p.watch(func() bool { return p.configured(to).tunnel() }, cut)
	defer unwatch()

	// The server may be the first to speak, so this direction starts at once.
	var serverBytes int64
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		var err error
		if serverBytes, err = io.Copy(client.Conn, server); err == nil {
			client.CloseWrite()
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			cut()
		}
	}()
	takeOver := func() bool {
		server.SetReadDeadline(time.Unix(1, 0))
		<-replied
		server.SetReadDeadline(time.Time{})
		return serverBytes == 0
	}

	announced := sync.OnceValue(func() bool {
		blocked := p.reportGitContact(Contact{Host: to, MayWrite: true})
		if blocked != nil {
			p.report(to, nil, "", blocked)
		}
		return blocked == nil
	})

	// Allowing an address allows whatever names it answers to.
	if !isIP(to.Name) && !isLocalhost(to.Name) {
		switch client.sniff(to.Port) {
		case plainHTTP:
			if takeOver() {
				unwatch() // each request is watched instead
				p.serveHost(client, "http", to, p.newConnPool(server))
			}
			return
		case secure:
			if name, blocked := checkServerName(client, to); blocked != nil {
				p.report(to, nil, "", blocked)
				if takeOver() {
					server.Close()
					p.explainBlock(client, cmp.Or(name, to.Name), to, blocked)
				}
				return
			}
		case opaque:
			if !announced() {
				return
			}
			if !passFirstLine(server, client) {
				p.report(to, nil, "", &block{rule: RuleMismatch, reason: "an HTTP request came too slowly for its Host to be checked"})
				return
			}
		}
	}
	if !announced() {
		return
	}
	p.report(to, nil, a.rule, nil)
	copyHalf(server, client)
	<-replied
}

func checkServerName(client *stream, to host.Address) (name string, _ *block) {
	name, ok := client.serverName()
	if !ok {
		return "", &block{rule: RuleMalformed, reason: "the TLS greeting cannot be read"}
	}
	if name == "" && to.Port != 443 { // database drivers often send none
		return "", nil
	}
	name, _ = host.Canonical(name)
	if name != to.Name {
		return name, &block{rule: RuleMismatch, reason: fmt.Sprintf("TLS asks for %q, not for this host", name)}
	}
	return name, nil
}

// passFirstLine forwards an opaque stream until it can no longer become HTTP,
// and reports false if it did.
func passFirstLine(server io.Writer, client *stream) bool {
	var first firstLine
	for len(client.pending) > 0 {
		if first.scan(client.pending); first.isHTTP {
			return false
		}
		_, err := server.Write(client.pending)
		if client.pending = client.pending[:0]; err != nil || first.ended {
			break
		}
		client.fill()
	}
	return true
}

// inspect serves a connection whose requests must each be judged.
func (p *Proxy) inspect(client *stream, to host.Address) {
	switch kind := client.sniffWithin(headerTimeout, to.Port); {
	case len(client.pending) == 0:
	case kind != secure:
		p.serveHost(client, "http", to, p.newConnPool(nil))
	default:
		if conn, err := p.terminateTLS(client, to.Name); err == nil {
			p.serveHost(conn, "https", to, p.newConnPool(nil))
		}
	}
}

// terminateTLS answers a client's TLS handshake as name.
func (p *Proxy) terminateTLS(client net.Conn, name string) (net.Conn, error) {
	authority, err := p.authority()
	if err != nil {
		return nil, err
	}
	certificate, err := authority.issue(name)
	if err != nil {
		return nil, err
	}
	// HTTP/1.1 comes first because only it has a status line to give a reason in.
	return tls.Server(client, &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1", "h2"}}), nil
}

// serveHost serves the requests of a connection that was made to one host.
func (p *Proxy) serveHost(client net.Conn, scheme string, to host.Address, out *connPool) {
	defer out.close()
	p.serveHTTP(client, func(w http.ResponseWriter, r *http.Request) {
		named, err := host.Parse(r.Host) // the port is ignored: some HTTP libraries send a wrong one
		same := named.Name == to.Name || isLocalhost(named.Name) && isLocalhost(to.Name)
		if r.Host != "" && (err != nil || !same) {
			p.refuse(w, r, to, &block{rule: RuleMismatch, reason: fmt.Sprintf("the request asks for %q, not for this host", r.Host)})
			return
		}
		p.serveRequest(w, r, scheme, to, out)
	})
}
