package registry

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"strings"
)

// Endpoint is a registry with its path and credential, which are never stored. Printing it, or
// encoding it as JSON, shows only the origin.
type Endpoint struct {
	Registry
	Path          string `json:"-"` // escaped, and ending in a slash
	Authorization string `json:"-"` // the header's value, if the user's settings hold a credential
}

// Address is the registry's full URL, without the credential.
func (e Endpoint) Address() string { return e.URL() + e.Path }

func (e Endpoint) String() string { return e.URL() }

// source is an address as a toolchain gives it, and its Authorization header.
type source struct{ address, authorization string }

func sources(addresses ...string) (all []source) {
	for _, address := range addresses {
		all = append(all, source{address: address})
	}
	return all
}

func (s source) endpoint(tool string) (Endpoint, bool) {
	u, err := url.Parse(strings.TrimPrefix(strings.TrimSpace(s.address), "sparse+"))
	if err != nil || canonical(u.Hostname()) == "" {
		return Endpoint{}, false
	}
	if password, _ := u.User.Password(); u.User != nil {
		s.authorization = basic(u.User.Username(), password)
	}
	if strings.ContainsAny(s.authorization, "\r\n\x00") {
		s.authorization = ""
	}
	port, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	origin := Registry{tool, u.Scheme, canonical(u.Hostname()), cmp.Or(u.Port(), port)}
	return Endpoint{origin, strings.TrimSuffix(u.EscapedPath(), "/") + "/", s.authorization}, ok
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
