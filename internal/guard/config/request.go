package config

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Request is an entry of allow_requests with one method and one path.
type Request struct{ Method, Host, Path string }

// ParseRequest reads the two words of "cordon allow --request", such as POST and api.example/v1/notes.
func ParseRequest(method, target string) (Request, error) {
	name, path, found := strings.Cut(target, "/")
	if !found || strings.HasSuffix(name, ":") || strings.ContainsAny(path, "?#") {
		return Request{}, fmt.Errorf("%q is not HOST/PATH, with no scheme or query", target)
	}
	pattern, err := host.ParsePattern(name)
	return Request{strings.ToUpper(method), pattern.String(), "/" + path}, err
}

func (r Request) String() string { return r.Method + " " + r.Host + r.Path }

// YAML spells r on one line. YAML has all of Go's escapes.
func (r Request) YAML() string {
	return fmt.Sprintf("{host: %+q, methods: [%s], paths: [%+q]}", r.Host, r.Method, r.Path)
}

// MarshalYAML gives r the form that a policy file has.
func (r Request) MarshalYAML() (any, error) {
	return map[string]any{"host": r.Host, "methods": []string{r.Method}, "paths": []string{r.Path}}, nil
}

func readRequest(n yamlfile.Node) (r Request) {
	only := func(n yamlfile.Node) string {
		list := yamlfile.List(n, yamlfile.Node.Text)
		if len(list) != 1 {
			n.Fail("an entry here has one method and one path: put others in cordon.yaml")
			return ""
		}
		return list[0]
	}
	n.Map(yamlfile.Fields{
		"host":    func(n yamlfile.Node) { r.Host = n.Text() },
		"methods": func(n yamlfile.Node) { r.Method = only(n) },
		"paths":   func(n yamlfile.Node) { r.Path = only(n) },
	})
	return r
}
