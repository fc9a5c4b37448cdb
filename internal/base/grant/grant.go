// Package grant is the one type for every way to lift a block.
//
// Whatever refuses something says which grants would allow it. The command line
// that the user is shown, the YAML that is suggested and the entry that an
// approval writes are all made from those. Package guard stores them.
package grant

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
)

// Kind says what a Grant allows. Where a policy file has a key for that, it is the key.
type Kind string

// The kinds, with what Grant.Value holds.
const (
	Host         Kind = "allow_hosts"    // a host pattern
	Request      Kind = "allow_requests" // the host of one method and path
	Exception    Kind = "exceptions"     // a target that one rule skips
	Call         Kind = "allow_calls"    // the id of one exact call
	HostPort     Kind = "host_ports"     // a port of the host's loopback that the sandbox may dial
	Publish      Kind = "publish"        // a port in the sandbox that the host's loopback may dial
	Read         Kind = "read"           // an absolute path outside the workspace that the sandbox may read
	Write        Kind = "write"          // one that it may change too
	Show         Kind = "show"           // a secret file of the workspace that it may read
	Unprotect    Kind = "unprotect"      // a protected file that it may change
	ProviderTool Kind = "tools"          // a tool of the model's provider
	Send         Kind = "send"           // a host that the current runs may send to, though they have read private data
	Repository   Kind = "repo"           // the OWNER/NAME or address for which one workspace may use the user's key and tokens
)

// ProviderPathRule names the sandbox's refusal of a path at the model's host.
// Only a Request lifts it: a Host does not.
const ProviderPathRule = "provider-path"

// A Grant allows one thing. Its JSON form is stored in the log, and printed by "cordon suggest".
type Grant struct {
	Kind  Kind   `json:"key"`
	Value string `json:"value"`
	// Rule is that of an Exception.
	Rule string `json:"except,omitempty"`
	// Method and Path are those of a Request. For a Repository, Path is the workspace.
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	// Profile, if set, limits it to the runs under that profile. An unattended profile
	// inherits no other grant that lets data out: see [Kind.LetsOut].
	Profile string `json:"profile,omitempty"`
	// Workspace, if set, is the only one that a remedy should allow it in.
	Workspace string `json:"workspace,omitempty"`
}

// Port returns a grant of kind HostPort or Publish.
func Port(kind Kind, port int) Grant { return Grant{Kind: kind, Value: strconv.Itoa(port)} }

// Shown returns the grant that shows one file or folder, given from the workspace.
func Shown(path string) Grant {
	if !strings.Contains(path, "/") {
		path = "/" + path // or it would fit at any depth
	}
	return Grant{Kind: Show, Value: path}
}

// ParseRequest reads the two words of "cordon allow --request", such as POST and api.example/v1/notes.
func ParseRequest(method, target string) (Grant, error) {
	name, path, found := strings.Cut(target, "/")
	if !found || strings.HasSuffix(name, ":") || strings.ContainsAny(path, "?#") {
		return Grant{}, fmt.Errorf("%q is not HOST/PATH, with no scheme or query", target)
	}
	pattern, err := host.ParsePattern(name)
	return Grant{Kind: Request, Value: pattern.String(), Method: strings.ToUpper(method), Path: "/" + path}, err
}

// String describes g for a person.
func (g Grant) String() string {
	text := g.Value
	switch g.Kind {
	case Request:
		text = g.Method + " " + g.Value + g.Path
	case Exception:
		text += " (rule " + g.Rule + ")"
	case HostPort:
		text = "connecting to this machine's port " + text
	case Publish:
		text = "reaching the sandbox's port " + text + " from this machine"
	case Read:
		text = "reading " + text
	case Write:
		text = "writing " + text
	case Show:
		text = "reading and changing the secret file " + strings.TrimPrefix(text, "/")
	case Unprotect:
		text = "changing the protected " + text
	case ProviderTool:
		text = "the provider's tool " + text
	}
	if g.Profile != "" {
		text += " (profile " + g.Profile + ")"
	}
	return text
}

// YAML spells g as an item of its list in a policy file. YAML has all of Go's escapes.
func (g Grant) YAML() string {
	switch g.Kind {
	case Request:
		return fmt.Sprintf("{host: %+q, methods: [%s], paths: [%+q]}", g.Value, g.Method, g.Path)
	case Exception:
		return fmt.Sprintf("{rule: %+q, target: %+q}", g.Rule, g.Value)
	case HostPort, Publish:
		return g.Value
	}
	return strconv.QuoteToASCII(g.Value)
}

// InSandbox reports whether k's list stands under "sandbox" in a policy file, rather than at the top.
func (k Kind) InSandbox() bool {
	return slices.Contains([]Kind{Request, HostPort, Publish, Read, Write, Show, Unprotect, ProviderTool}, k)
}

// LetsOut reports whether k opens a way out of the sandbox. An unattended run
// starts with only those of such grants that name its profile.
func (k Kind) LetsOut() bool {
	return slices.Contains([]Kind{Host, Request, HostPort, Publish, ProviderTool}, k)
}

// IsLocal reports whether k names a port or a file, which one project needs and the next need not get.
func (k Kind) IsLocal() bool {
	return slices.Contains([]Kind{HostPort, Publish, Read, Write, Show, Unprotect}, k)
}

// Flag is the flag of "cordon allow" that makes k, without its dashes. A Host needs none.
func (k Kind) Flag() string {
	switch k {
	case Host:
		return ""
	case Request:
		return "request"
	case Exception:
		return "rule"
	case Call:
		return "call"
	case HostPort:
		return "host-port"
	case ProviderTool:
		return "provider-tool"
	}
	return string(k)
}

// Command returns the "cordon allow" line for grants that differ only in Value. It is empty if there are none.
func Command(grants ...Grant) string {
	if len(grants) == 0 || grants[0].Kind == "" {
		return ""
	}
	first, words := grants[0], []string{"cordon", "allow"}
	if first.Workspace != "" {
		words = append(words, "--in", first.Workspace)
	}
	if first.Profile != "" {
		words = append(words, "--profile", first.Profile)
	}
	if first.Kind != Host {
		words = append(words, "--"+first.Kind.Flag())
	}
	switch {
	case first.Kind == Request:
		words = append(words, first.Method)
	case first.Kind == Exception:
		words = append(words, first.Rule, "--")
	}
	if first.Kind != Exception && slices.ContainsFunc(grants, func(g Grant) bool { return strings.HasPrefix(g.Value, "-") }) {
		words = append(words, "--")
	}
	for _, g := range grants {
		switch g.Kind {
		case Request:
			g.Value += g.Path
		case Show: // the slash anchors the pattern, and on a command line would mean the root
			if name, anchored := strings.CutPrefix(g.Value, "/"); anchored {
				g.Value = "./" + name
			}
		}
		words = append(words, g.Value)
	}
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}
