package config

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
)

// Server is the "cordon serve" that decides for this user in place of a daemon.
// It is kept in a file that agents may not change, and no variable overrides it:
// a project's settings can set variables for hooks.
type Server struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// CA holds, as PEM, the authorities to trust in place of the system's.
	CA string `json:"ca,omitempty"`
}

// ServerFile is where "cordon connect" keeps the Server.
func (d Dirs) ServerFile() string { return filepath.Join(d.State, "server.json") }

// Server returns the zero value if the user has named none.
func (d Dirs) Server() (s Server, _ error) {
	content, err := safefile.Read(d.ServerFile(), 1<<20)
	if errors.Is(err, fs.ErrNotExist) || d.State == "" {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if json.Unmarshal(content, &s) != nil || s.Check() != nil {
		return Server{}, fmt.Errorf(`%s is damaged: run "cordon connect" again`, d.ServerFile())
	}
	return s, nil
}

// SetServer makes s decide for this user.
func (d Dirs) SetServer(s Server) error {
	content, err := json.Marshal(s)
	if err = errors.Join(err, s.Check(), d.MakeState()); err != nil {
		return err
	}
	return safefile.Replace(d.ServerFile(), content)
}

// Check reports why events and the token cannot be sent to s.
func (s Server) Check() error {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || strings.ContainsAny(s.URL, "?#") {
		return errors.New("a server's URL is https://HOST[:PORT][/PATH], with no password in it")
	}
	switch name, _ := host.Canonical(u.Hostname()); {
	case u.Scheme == "http" && !host.IsLoopback(name):
		return fmt.Errorf("%s is not this machine, and would be sent the token and all that agents read in the clear: use https://", u.Hostname())
	case s.Token == "" || strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New(`a token is one word, as "cordon token create" prints it`)
	case s.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.CA)):
		return errors.New("the authority's file holds no certificate in PEM form")
	}
	return nil
}
