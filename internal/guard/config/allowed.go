package config

import (
	"errors"
	"io/fs"
	"os"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Allowed is the content of allowed.yaml.
type Allowed struct {
	Hosts      []string    `yaml:"allow_hosts"`
	Exceptions []Exception `yaml:"exceptions"`
	Calls      []string    `yaml:"allow_calls"`
	Sandbox    struct {
		Requests []Request `yaml:"allow_requests"`
	} `yaml:"sandbox,omitempty"`
}

// Exception makes one rule skip one target.
type Exception struct {
	Rule   string `yaml:"rule"`
	Target string `yaml:"target"`
}

func (e Exception) String() string { return e.Target + " (rule " + e.Rule + ")" }

// Allowed reads allowed.yaml. Any other setting in it is an error, since
// EditAllowed would drop it.
func (d Dirs) Allowed() (a Allowed, err error) {
	content, err := readUserFile(d.AllowedFile())
	if errors.Is(err, fs.ErrNotExist) {
		return a, nil
	} else if err != nil {
		return a, err
	}
	return ParseAllowed(d.AllowedFile(), content)
}

// ParseAllowed reads the text of an allowed.yaml. The name is used in errors.
func ParseAllowed(name string, content []byte) (a Allowed, err error) {
	type node = yamlfile.Node
	exception := func(n node) (e Exception) {
		n.Map(yamlfile.Fields{"rule": func(n node) { e.Rule = n.Text() }, "target": func(n node) { e.Target = n.Text() }})
		return e
	}
	err = yamlfile.Read(name, content, func(n node) {
		n.Map(yamlfile.Fields{
			"allow_hosts": func(n node) { a.Hosts = yamlfile.List(n, node.Text) },
			"allow_calls": func(n node) { a.Calls = yamlfile.List(n, node.Text) },
			"sandbox": func(n node) {
				n.Map(yamlfile.Fields{"allow_requests": func(n node) { a.Sandbox.Requests = yamlfile.List(n, readRequest) }})
			},
			"exceptions": func(n node) { a.Exceptions = yamlfile.List(n, exception) },
		})
	})
	return a, err
}

// EditAllowed changes allowed.yaml in one step, unless edit fails or the result
// would not be a valid policy file.
func (d Dirs) EditAllowed(edit func(*Allowed) error) error {
	unlock, err := d.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	a, err := d.Allowed()
	if err != nil {
		return err
	}
	if err := edit(&a); err != nil {
		return err
	}
	content, err := a.Encode(d.AllowedFile())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(d.Config, 0o700); err != nil {
		return err
	}
	return safefile.Replace(d.AllowedFile(), content)
}

// Encode is the reverse of ParseAllowed. It fails unless that makes a valid policy file.
func (a Allowed) Encode(name string) ([]byte, error) {
	body, err := yaml.Dump(a)
	if err != nil {
		return nil, err
	}
	content := "# \"cordon allow\" rewrites this file. Your own settings belong in cordon.yaml.\n" + string(body)
	_, err = Build([]File{{Path: name, Content: content, Trusted: true}})
	return []byte(content), err
}
