package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Allowed reads allowed.yaml.
func (d Dirs) Allowed() ([]grant.Grant, error) {
	content, err := readUserFile(d.AllowedFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return ParseAllowed(d.AllowedFile(), content)
}

// ParseAllowed reads the text of an allowed.yaml. The name is used in errors. Any
// other setting in it is an error, since the next edit would drop it.
func ParseAllowed(name string, content []byte) ([]grant.Grant, error) {
	type node = yamlfile.Node
	var hosts, requests, exceptions, calls []grant.Grant
	values := func(n node, kind grant.Kind) []grant.Grant {
		return yamlfile.List(n, func(n node) grant.Grant { return grant.Grant{Kind: kind, Value: n.Text()} })
	}
	err := yamlfile.Read(name, content, func(n node) {
		n.Map(yamlfile.Fields{
			"allow_hosts": func(n node) { hosts = values(n, grant.Host) },
			"allow_calls": func(n node) { calls = values(n, grant.Call) },
			"exceptions":  func(n node) { exceptions = yamlfile.List(n, readException) },
			"sandbox": func(n node) {
				n.Map(yamlfile.Fields{"allow_requests": func(n node) { requests = yamlfile.List(n, readRequest) }})
			},
		})
	})
	return slices.Concat(hosts, requests, exceptions, calls), err
}

func readException(n yamlfile.Node) grant.Grant {
	g := grant.Grant{Kind: grant.Exception}
	n.Map(yamlfile.Fields{"rule": func(n yamlfile.Node) { g.Rule = n.Text() }, "target": func(n yamlfile.Node) { g.Value = n.Text() }})
	return g
}

func readRequest(n yamlfile.Node) grant.Grant {
	only := func(n yamlfile.Node) string {
		list := yamlfile.List(n, yamlfile.Node.Text)
		if len(list) != 1 {
			n.Fail("an entry here has one method and one path: put others in cordon.yaml")
			return ""
		}
		return list[0]
	}
	g := grant.Grant{Kind: grant.Request}
	n.Map(yamlfile.Fields{
		"host":    func(n yamlfile.Node) { g.Value = n.Text() },
		"methods": func(n yamlfile.Node) { g.Method = only(n) },
		"paths":   func(n yamlfile.Node) { g.Path = only(n) },
	})
	return g
}

// EditAllowed changes allowed.yaml in one step, unless edit fails or the result
// would not be a valid policy file.
func (d Dirs) EditAllowed(edit func([]grant.Grant) ([]grant.Grant, error)) error {
	unlock, err := d.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	grants, err := d.Allowed()
	if err != nil {
		return err
	}
	if grants, err = edit(grants); err != nil {
		return err
	}
	content, err := EncodeAllowed(d.AllowedFile(), grants)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(d.Config, 0o700); err != nil {
		return err
	}
	return safefile.Replace(d.AllowedFile(), content)
}

// EncodeAllowed is the reverse of ParseAllowed. It fails unless that makes a valid policy file.
func EncodeAllowed(name string, grants []grant.Grant) ([]byte, error) {
	type exception struct{ Rule, Target string }
	type request struct {
		Host           string
		Methods, Paths []string
	}
	var file struct {
		Hosts      []string    `yaml:"allow_hosts"`
		Exceptions []exception `yaml:"exceptions"`
		Calls      []string    `yaml:"allow_calls"`
		Sandbox    struct {
			Requests []request `yaml:"allow_requests"`
		} `yaml:"sandbox,omitempty"`
	}
	for _, g := range grants {
		switch g.Kind {
		case grant.Host:
			file.Hosts = append(file.Hosts, g.Value)
		case grant.Exception:
			file.Exceptions = append(file.Exceptions, exception{g.Rule, g.Value})
		case grant.Call:
			file.Calls = append(file.Calls, g.Value)
		case grant.Request:
			file.Sandbox.Requests = append(file.Sandbox.Requests, request{g.Value, []string{g.Method}, []string{g.Path}})
		default:
			return nil, fmt.Errorf("%s cannot hold an entry for %s", name, g.Kind)
		}
	}
	body, err := yaml.Dump(file)
	if err != nil {
		return nil, err
	}
	content := "# \"cordon allow\" rewrites this file. Your own settings belong in cordon.yaml.\n" + string(body)
	_, err = Build([]File{{Path: name, Content: content, Trusted: true}})
	return []byte(content), err
}
