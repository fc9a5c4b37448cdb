package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/base/yamlfile"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// AllowedIn is the file of the entries that hold in one workspace. It is kept
// among Cordon's own files, where the workspace's agent cannot write.
func (d Dirs) AllowedIn(workspace string) string { return d.NoteFile("allowed", workspace) + ".yaml" }

// RunsDir holds a folder for each run that is going on, named by its ID.
func (d Dirs) RunsDir() string { return filepath.Join(d.State, "live") }

// AllowedFor is the file of the entries that hold for one run, and go with it.
func (d Dirs) AllowedFor(run string) string { return filepath.Join(d.RunsDir(), run, "allowed.yaml") }

// ReadAllowed reads a file of entries, such as [Dirs.AllowedFile]. One that is missing has none.
func ReadAllowed(path string) ([]grant.Grant, error) {
	content, err := readUserFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return ParseAllowed(path, content)
}

// ParseAllowed reads the text of an allowed.yaml. The name is used in errors. Any
// other setting in it is an error, since the next edit would drop it.
func ParseAllowed(name string, content []byte) ([]grant.Grant, error) {
	byKind := map[grant.Kind][]grant.Grant{}
	lists := func(profile string, kinds ...grant.Kind) yamlfile.Fields {
		fields := yamlfile.Fields{}
		for _, kind := range kinds {
			fields[string(kind)] = func(n yamlfile.Node) {
				for _, g := range yamlfile.List(n, func(n yamlfile.Node) grant.Grant { return readGrant(kind, n) }) {
					g.Profile = profile
					byKind[kind] = append(byKind[kind], g)
				}
			}
		}
		return fields
	}
	inSandbox := slices.DeleteFunc(storedKinds(), func(k grant.Kind) bool { return !k.InSandbox() })
	top, profiles := lists("", grant.Host, grant.Call, grant.Exception), yamlfile.Fields{}
	for _, p := range policy.Profiles() {
		profiles[p.Name] = func(n yamlfile.Node) { n.Map(lists(p.Name, slices.Concat(inSandbox, []grant.Kind{grant.Host})...)) }
	}
	top["sandbox"] = func(n yamlfile.Node) { n.Map(lists("", inSandbox...)) }
	top["profiles"] = func(n yamlfile.Node) { n.Map(profiles) }
	err := yamlfile.Read(name, content, func(n yamlfile.Node) { n.Map(top) })
	var grants []grant.Grant
	for _, kind := range storedKinds() {
		grants = append(grants, byKind[kind]...)
	}
	return grants, err
}

// storedKinds are those that a file of entries can hold, in the order in which they are listed.
func storedKinds() []grant.Kind {
	return []grant.Kind{
		grant.Host, grant.Request, grant.HostPort, grant.Publish, grant.Read, grant.Write,
		grant.Show, grant.Unprotect, grant.ProviderTool, grant.Exception, grant.Call,
	}
}

func readGrant(kind grant.Kind, n yamlfile.Node) grant.Grant {
	switch kind {
	case grant.Exception:
		return readException(n)
	case grant.Request:
		return readRequest(n)
	case grant.HostPort, grant.Publish:
		return grant.Port(kind, n.Int(1, 65535))
	}
	return grant.Grant{Kind: kind, Value: n.Text()}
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

// EditAllowed changes a file of entries in one step, unless edit fails or the result
// would not be a valid policy file.
func (d Dirs) EditAllowed(path string, edit func([]grant.Grant) ([]grant.Grant, error)) error {
	unlock, err := d.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	grants, err := ReadAllowed(path)
	if err != nil {
		return err
	}
	if grants, err = edit(grants); err != nil {
		return err
	}
	content, err := EncodeAllowed(path, grants)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(d.Config, 0o700); err != nil {
		return err
	}
	return safefile.Replace(path, content)
}

// EncodeAllowed is the reverse of ParseAllowed. It fails unless that makes a valid policy file.
func EncodeAllowed(name string, grants []grant.Grant) ([]byte, error) {
	type lists = map[grant.Kind][]any
	var file struct {
		Hosts      []any            `yaml:"allow_hosts"`
		Exceptions []any            `yaml:"exceptions"`
		Calls      []any            `yaml:"allow_calls"`
		Sandbox    lists            `yaml:"sandbox,omitempty"`
		Profiles   map[string]lists `yaml:"profiles,omitempty"`
	}
	file.Sandbox, file.Profiles = lists{}, map[string]lists{}
	for _, g := range grants {
		switch entry := entryOf(g); {
		case !slices.Contains(storedKinds(), g.Kind):
			return nil, fmt.Errorf("%s cannot hold an entry for %s", name, g.Kind)
		case g.Profile != "":
			if file.Profiles[g.Profile] == nil {
				file.Profiles[g.Profile] = lists{}
			}
			file.Profiles[g.Profile][g.Kind] = append(file.Profiles[g.Profile][g.Kind], entry)
		case g.Kind == grant.Host:
			file.Hosts = append(file.Hosts, entry)
		case g.Kind == grant.Exception:
			file.Exceptions = append(file.Exceptions, entry)
		case g.Kind == grant.Call:
			file.Calls = append(file.Calls, entry)
		default:
			file.Sandbox[g.Kind] = append(file.Sandbox[g.Kind], entry)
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

// entryOf returns what stands for g in its list.
func entryOf(g grant.Grant) any {
	switch g.Kind {
	case grant.Exception:
		return struct{ Rule, Target string }{g.Rule, g.Value}
	case grant.Request:
		return struct {
			Host           string
			Methods, Paths []string
		}{g.Value, []string{g.Method}, []string{g.Path}}
	case grant.HostPort, grant.Publish:
		if port, err := strconv.Atoi(g.Value); err == nil {
			return port
		}
	}
	return g.Value
}
