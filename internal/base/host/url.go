package host

import (
	"fmt"
	"net/url"
	"strings"
)

// URL is an address taken apart as command-line clients do it: the scheme is
// optional, and the path may hold anything.
type URL struct {
	Scheme    string // lower case; empty if none was written
	User      string // all before the host's "@"
	Authority string // host and port as written
	Rest      string // path, query and fragment
}

// SplitURL takes raw apart without judging it.
func SplitURL(raw string) URL {
	var u URL
	raw = strings.TrimSpace(raw)
	if scheme, rest, ok := strings.Cut(raw, "://"); ok && !strings.ContainsAny(scheme, "/?#@ ") {
		u.Scheme, raw = strings.ToLower(scheme), rest
	}
	if u.Scheme != "file" {
		raw = strings.TrimLeft(raw, "/")
	}
	if end := strings.IndexAny(raw, "/?#"); end >= 0 {
		raw, u.Rest = raw[:end], raw[end:]
	}
	if at := strings.LastIndexByte(raw, '@'); at >= 0 {
		u.User, raw = raw[:at], raw[at+1:]
	}
	u.Authority = raw
	return u
}

// Address returns the host that u reaches, and its port if u or its scheme
// gives one. It fails where clients would disagree about the host.
func (u URL) Address() (Address, error) {
	if strings.Contains(u.User, `\`) {
		return Address{}, fmt.Errorf(`clients disagree about the host of a URL with "\" before "@"`)
	}
	authority, err := url.PathUnescape(u.Authority)
	if err != nil {
		return Address{}, fmt.Errorf("%q is not a host", u.Authority)
	}
	a, err := Parse(authority)
	if err == nil && a.Port == 0 {
		a.Port = defaultPort(u.Scheme)
	}
	return a, err
}

func defaultPort(scheme string) int {
	switch scheme {
	case "http", "ws":
		return 80
	case "https", "wss":
		return 443
	case "ssh", "sftp", "scp":
		return 22
	}
	return 0
}
