// Package grant is the one type for every way to lift a block.
//
// Whatever refuses something says which grants would allow it. The command line
// that the user is shown, the YAML that is suggested and the entry that an
// approval writes are all made from those. Package guard stores them.
package grant

import (
	"fmt"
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
	Show         Kind = "show"           // a secret file that the sandbox may read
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
	switch g.Kind {
	case Request:
		return g.Method + " " + g.Value + g.Path
	case Exception:
		return g.Value + " (rule " + g.Rule + ")"
	}
	return g.Value
}

// YAML spells g as an item of its list in a policy file. YAML has all of Go's escapes.
func (g Grant) YAML() string {
	switch g.Kind {
	case Request:
		return fmt.Sprintf("{host: %+q, methods: [%s], paths: [%+q]}", g.Value, g.Method, g.Path)
	case Exception:
		return fmt.Sprintf("{rule: %+q, target: %+q}", g.Rule, g.Value)
	}
	return strconv.QuoteToASCII(g.Value)
}

// InSandbox reports whether k's list stands under "sandbox" in a policy file, rather than at the top.
func (k Kind) InSandbox() bool {
	return k == Request || k == Show || k == Unprotect || k == ProviderTool
}

// Command returns the "cordon allow" line for grants that differ only in Value.
// It is empty if there are none, or if only a policy file can make them.
func Command(grants ...Grant) string {
	if len(grants) == 0 {
		return ""
	}
	words := []string{"cordon", "allow"}
	switch first := grants[0]; first.Kind {
	case Host:
	case Request:
		words = append(words, "--request", first.Method)
	case Exception:
		words = append(words, "--rule", first.Rule, "--")
	case Call:
		words = append(words, "--call")
	case Send, Repository:
		words = append(words, "--"+string(first.Kind))
	default:
		return ""
	}
	for _, g := range grants {
		if g.Kind == Request {
			g.Value += g.Path
		}
		words = append(words, g.Value)
	}
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}
