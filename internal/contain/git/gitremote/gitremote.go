// Package gitremote parses the address of a git repository on a server. It takes only plain ones: no
// part can be read as an option, or means anything to a shell.
package gitremote

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

// URL is a repository's address, without any password. Only Parse makes one.
type URL struct {
	scheme, user string
	name         string // the host as written, by which ssh finds its settings
	port         int    // 0 if none was written
	at           host.Address
	path         string
}

var defaultPorts = map[string]int{"ssh": 22, "https": 443, "http": 80}

// Parse reads an http, https or ssh URL, or [USER@]HOST:PATH.
func Parse(raw string) (_ URL, ok bool) {
	var u URL
	var authority string
	if scheme, rest, found := strings.Cut(raw, "://"); found {
		u.scheme = strings.TrimPrefix(scheme, "git+")
		authority, u.path, _ = strings.Cut(rest, "/")
		if u.scheme != "ssh" || !strings.HasPrefix(u.path, "~") {
			u.path = "/" + u.path
		}
	} else {
		u.scheme = "ssh"
		authority, u.path, _ = strings.Cut(raw, ":")
	}
	if i := strings.LastIndexByte(authority, '@'); i >= 0 {
		if u.IsSSH() {
			u.user = authority[:i]
		}
		authority = authority[i+1:]
	}
	at, err := host.Parse(authority)
	u.name, _, _ = strings.Cut(authority, ":")
	u.port, u.at = at.Port, host.Address{Name: at.Name, Port: cmp.Or(at.Port, defaultPorts[u.scheme])}
	return u, err == nil && defaultPorts[u.scheme] != 0 && u.name != "" && u.Repository() != "" &&
		isPlain(u.user, "") && isPlain(u.name, "") && isPlain(u.path, "/~+@") && !slices.Contains(strings.Split(u.path, "/"), "..")
}

func isPlain(s, more string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return !strings.HasPrefix(s, "-") && strings.Trim(s, plain+more) == ""
}

// IsSSH reports whether git reaches u over SSH, and not HTTP.
func (u URL) IsSSH() bool { return u.scheme == "ssh" }

// Host always has a port. Over SSH, it may be an alias in the user's settings.
func (u URL) Host() host.Address { return u.at }

// Path is what git names to the server.
func (u URL) Path() string { return u.path }

// Repository is the path without the slashes around it and without ".git".
func (u URL) Repository() string { return strings.TrimSuffix(strings.Trim(u.path, "/"), ".git") }

// Name is HOST/PATH, for messages and exceptions.
func (u URL) Name() string {
	if u.at.Port == defaultPorts[u.scheme] {
		return u.at.Name + "/" + u.Repository()
	}
	return u.at.String() + "/" + u.Repository()
}

// Same reports whether other leads to the same repository in the same way, whoever logs in.
func (u URL) Same(other URL) bool {
	return u.scheme == other.scheme && u.at == other.at && u.Repository() == other.Repository()
}

// SSHArgs returns the arguments that name the server to ssh.
func (u URL) SSHArgs() (args []string) {
	if u.port != 0 {
		args = []string{"-p", strconv.Itoa(u.port)}
	}
	return append(args, "--", u.login())
}

func (u URL) login() string { return strings.TrimPrefix(u.user+"@"+u.name, "@") }

// Web returns where the repository is over HTTP. For an SSH address, that is where forges have it.
func (u URL) Web() *url.URL {
	web := &url.URL{Scheme: u.scheme, Host: u.name, Path: "/" + strings.Trim(u.path, "/")}
	if u.IsSSH() {
		web.Scheme = "https"
	} else if u.port != 0 {
		web.Host += ":" + strconv.Itoa(u.port)
	}
	return web
}

// String returns a form that Parse and git read as u.
func (u URL) String() string {
	switch {
	case !u.IsSSH():
		return u.Web().String()
	case u.port == 0:
		return u.login() + ":" + u.path
	}
	return "ssh://" + u.login() + ":" + strconv.Itoa(u.port) + "/" + strings.TrimPrefix(u.path, "/")
}
