// Package toolsecret replaces the secrets in a tool's settings, such as .npmrc or
// git's config, and leaves the rest for the tool to work with.
//
// Most of such a file is not secret, so a value is hidden only for its name, its position or its
// appearance. That needs no parser for each format, and covers comments and broken files too. A format
// is parsed only to find which host a secret is for.
package toolsecret

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// A File is settings whose secrets are replaced by placeholders.
type File struct {
	*dotenv.Masked
	Logins []Login

	path    string
	secrets []secret
}

// A Login is a secret whose host the file names.
type Login struct {
	Hosts []host.Address
	// Secret is what goes into a request in place of Placeholder.
	Placeholder, Secret string
	// IsEncoded is set if Secret is a user name and a password in base64.
	IsEncoded bool
	// ForPackages is set if it is for a package registry.
	ForPackages bool
}

type secret struct {
	dotenv.Span
	// written is its text in the file, and key the name that it stands under, if any.
	written, key string
	// login has Hosts once they are known.
	login Login
}

// salt keeps another user of this machine from working out a placeholder that the proxy honours.
var salt = sync.OnceValue(rand.Text)

// Mask replaces the secrets of the file at path. It leaves those that also appear in public: versions
// of the file that the sandbox can read anyway.
func Mask(path string, content []byte, public ...[]byte) (*File, error) {
	name := strings.ToLower(filepath.Base(path))
	return mask(path, content, func(text string) []secret {
		found := scanUnknown(name, text, public)
		switch name {
		case ".npmrc":
			npmHosts(text, found)
		case ".yarnrc.yml":
			yarnHosts(text, found)
		case ".mcp.json", "mcp.json":
			mcpHosts(text, found)
		}
		return found
	})
}

// scanUnknown returns the secrets of text that none of public has.
func scanUnknown(name, text string, public [][]byte) []secret {
	// Any more, and a committed list of guesses would show which of them is right.
	const mostPublic = 100
	known := map[string]bool{}
	for _, version := range public {
		found := scan(name, safefile.Text(version))
		for _, s := range found[:min(len(found), mostPublic)] {
			known[s.written] = true
		}
	}
	return slices.DeleteFunc(scan(name, text), func(s secret) bool { return known[s.written] })
}

func mask(path string, content []byte, find func(text string) []secret) (_ *File, err error) {
	f := &File{path: path}
	f.Masked, err = dotenv.MaskSpans(path, content, func(text string) (spans []dotenv.Span) {
		f.secrets = find(text)
		for _, s := range f.secrets {
			if len(s.login.Hosts) > 0 {
				s.Label = salt() + s.login.Hosts[0].String()
			}
			spans = append(spans, s.Span)
		}
		return spans
	})
	if err != nil {
		return nil, err
	}
	for i, s := range f.secrets {
		if s.login.Placeholder = f.Placeholders()[i]; len(s.login.Hosts) > 0 && s.login.Secret != "" {
			f.Logins = append(f.Logins, s.login)
		}
	}
	return f, nil
}

// webHost returns the host of an HTTP or HTTPS address, or none.
func webHost(address string) host.Address {
	u := host.SplitURL(address)
	if a, err := u.Address(); err == nil && (u.Scheme == "https" || u.Scheme == "http") {
		return a
	}
	return host.Address{}
}

func webHosts(address string) []host.Address {
	if a := webHost(address); a.Name != "" {
		return []host.Address{a}
	}
	return nil
}
