package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/host"
)

// upstream picks the company's proxy for a URL, if it needs one.
type upstream func(*url.URL) (*url.URL, error)

func findUpstream(env []string) (upstream, error) {
	get := func(name string) string {
		return cmp.Or(environ.Get(env, strings.ToLower(name)), environ.Get(env, name))
	}
	settings := map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		settings[name] = cmp.Or(get(name), get("ALL_PROXY"))
		if value := settings[name]; value != "" && !isProxyURL(value) {
			// The value is left out because it may hold a password.
			return nil, fmt.Errorf("%s (or ALL_PROXY) is not an http, https or socks5 proxy URL", name)
		}
	}
	config := httpproxy.Config{HTTPProxy: settings["HTTP_PROXY"], HTTPSProxy: settings["HTTPS_PROXY"], NoProxy: get("NO_PROXY")}
	return config.ProxyFunc(), nil
}

func isProxyURL(value string) bool {
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https" || isSOCKS(u))
}

func isSOCKS(via *url.URL) bool { return via.Scheme == "socks5" || via.Scheme == "socks5h" }

func (p *Proxy) upstreamFor(scheme string, to host.Address) *url.URL {
	if _, mapped := p.config.Resolve[to.Name]; mapped || host.IsLoopback(to.Name) {
		return nil
	}
	via, _ := p.upstream(&url.URL{Scheme: scheme, Host: to.String()}) // fails only under CGI
	return via
}

// checkResolved checks the addresses of a name that the company's proxy will resolve for itself. Such
// networks often have no outside DNS, so a failed lookup does not block.
func (p *Proxy) checkResolved(ctx context.Context, to host.Address, how reach) *block {
	if how != reachPublic {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := p.resolve(ctx, to, how)
	blocked, _ := errors.AsType[*block](err)
	return blocked
}

// trustedDialer dials the company's proxy, wherever it is.
type trustedDialer struct{ p *Proxy }

func (d trustedDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(d.p.ctx, network, address)
}

func (d trustedDialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	to, err := host.Parse(address)
	if err != nil {
		return nil, err
	}
	return d.p.dialDirect(ctx, to, reachAll)
}

func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, to host.Address) (net.Conn, error) {
	if isSOCKS(via) {
		dialer, err := proxy.FromURL(via, trustedDialer{p})
		if err != nil {
			return nil, err
		}
		return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", to.String())
	}
	at, err := addressOf(via)
	if err != nil {
		return nil, err
	}
	raw, err := p.dialDirect(ctx, at, reachAll)
	if err != nil {
		return nil, fmt.Errorf("the upstream proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := raw
	if via.Scheme == "https" {
		config := p.clientTLS().Clone()
		config.ServerName = at.Name
		conn = tls.Client(raw, config)
	}
	tunnel, err := requestTunnel(conn, via.User, to)
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("the upstream proxy: %w", err)
	}
	return tunnel, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, to host.Address) (net.Conn, error) {
	r := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user != nil {
		r.Header.Set("Proxy-Authorization", basic(login(user)))
	}
	if err := r.Write(conn); err != nil {
		return nil, err
	}
	buffer := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	reply, err := http.ReadResponse(buffer, r)
	if err != nil {
		return nil, errors.New("its answer is not HTTP")
	}
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	early, _ := buffer.Peek(buffer.Buffered())
	return &stream{conn, early}, nil
}

func login(user *url.Userinfo) string {
	password, _ := user.Password()
	return user.Username() + ":" + password
}

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }
