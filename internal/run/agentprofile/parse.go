package agentprofile

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

type (
	node   = yamlfile.Node
	fields = yamlfile.Fields
)

// parse reads the file NAME.yaml.
func parse(file string, source []byte) (*Profile, error) {
	name := strings.TrimSuffix(filepath.Base(file), ".yaml")
	p := &Profile{Name: name, Commands: []string{name}, Firewall: Gateway, tools: map[string]mapping{}, contracts: map[string]json.RawMessage{}}
	return p, yamlfile.Read(file, source, func(n node) {
		n.Map(fields{
			"commands": into(&p.Commands, list(command)),
			"packages": into(&p.Packages, list(node.Pattern)),
			"firewall": into(&p.Firewall, yamlfile.OneOf(Gateway, None, Hooks)),
			"env":      into(&p.Env, environment),
			"args":     into(&p.Args, list(node.Text)),
			"refuse":   into(&p.Refused, list(refusal)),
			"headless": into(&p.Headless, list(node.Text)),
			"folders":  into(&p.Folders, entries(folder)),
			"models":   into(&p.Models, entries(model)),
			"dotenv":   into(&p.Dotenv, list(localPath)),
			"no_model": into(&p.NoModel, node.Text),
			"answers":  into(&p.Answers, entries(answer)),
			"protect":  into(&p.Protect, list(localPath)),
			"quiet":    into(&p.Quiet, list(localPath)),
			"messages": into(&p.Layout, layout),
			"tools":    func(n node) { n.Entries(p.readTool) },
		})
	})
}

func into[T any](field *T, read func(node) T) func(node) { return func(n node) { *field = read(n) } }

func list[T any](read func(node) T) func(node) []T {
	return func(n node) []T { return yamlfile.List(n, read) }
}

// entries reads a mapping as a list, in the file's order.
func entries[T any](read func(key, value node) T) func(node) []T {
	return func(n node) (all []T) {
		n.Entries(func(key, value node) { all = append(all, read(key, value)) })
		return all
	}
}

func command(n node) string {
	if strings.ContainsAny(n.Pattern(), "/ ") {
		n.Fail("a command is a program's name alone, with no folder or arguments")
	}
	return n.Text()
}

// localPath reads a path that stays below the folder that it starts from.
func localPath(n node) string {
	path := n.Pattern()
	if !fs.ValidPath(path) || path == "." || strings.ContainsAny(path, `*\`) || strings.IndexAny(path, "~$") == 0 {
		n.Fail("%q must be a plain relative path, with no .., ~, variable, wildcard or final slash", path)
	}
	return path
}

func variable(n node) string {
	name := n.Text()
	if strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" || strings.ContainsAny(name, "= ") {
		n.Fail("%q is not the name of a variable", name)
	}
	return name
}

func environment(n node) map[string]string {
	env := map[string]string{}
	n.Entries(func(name, value node) {
		if env[variable(name)] = ""; string(value.JSON()) != `""` {
			env[name.Text()] = value.Text()
		}
	})
	return env
}

func refusal(n node) (r Refusal) {
	n.Map(fields{"flags": into(&r.Flags, list(node.Pattern)), "why": into(&r.Why, node.Text)})
	if len(r.Flags) == 0 || r.Why == "" {
		n.Fail("a refusal needs flags and why")
	}
	return r
}

func folder(key, n node) (f Folder) {
	if f.Path = "."; key.Text() != "." {
		f.Path = localPath(key)
	}
	n.Map(fields{
		"moved_by": into(&f.MovedBy, variable),
		"below":    into(&f.Below, localPath),
		"settings": into(&f.Settings, list(settings)),
		"copy":     into(&f.Copy, list(localPath)),
		"share":    into(&f.Share, list(localPath)),
		"clear":    into(&f.Clear, list(localPath)),
		"keep":     into(&f.Keep, list(localPath)),
	})
	if f.Path == "." && f.Keep != nil {
		n.Fail("keep would empty the whole private home, which other commands share: use clear")
	}
	return f
}

func settings(n node) (s Settings) {
	n.Map(fields{
		"files":       into(&s.Names, list(localPath)),
		"providers":   into(&s.Providers, list(provider)),
		"keys_only":   into(&s.KeysOnly, node.Bool),
		"variables":   into(&s.Variables, node.Pattern),
		"mcp_servers": into(&s.Servers, node.Pattern),
		"drop":        into(&s.Drop, list(node.Pattern)),
		"set": func(n node) {
			n.Entries(func(_, _ node) {}) // it must be a mapping
			s.Set = n.JSON()
		},
	})
	if len(s.Names) == 0 {
		n.Fail("settings need files")
	}
	return s
}

func provider(n node) (p Provider) {
	n.Map(fields{
		"at":           into(&p.At, node.Pattern),
		"model":        into(&p.Model, node.Pattern),
		"url":          into(&p.URL, node.Pattern),
		"key":          into(&p.Key, node.Pattern),
		"key_variable": into(&p.KeyVariable, node.Pattern),
	})
	if p.URL+p.Key+p.KeyVariable == "" {
		n.Fail("a provider needs url, key or key_variable")
	}
	return p
}

func model(name, n node) (m Model) {
	m.Name = name.Pattern()
	n.Map(fields{
		"url":           func(n node) { m.URL = webAddress(n).String() },
		"url_variables": into(&m.URLVariables, list(variable)),
		"keys":          into(&m.Keys, list(variable)),
		"env":           into(&m.Env, environment),
	})
	if m.URL == "" && len(m.URLVariables) == 0 {
		n.Fail("a model needs url or url_variables")
	}
	return m
}

func webAddress(n node) *url.URL {
	u, err := url.Parse(n.Text())
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		n.Fail("this must be an http or https URL, with no login")
		return &url.URL{}
	}
	return u
}

func answer(key, n node) Answer {
	u := webAddress(key)
	if u.Scheme != "https" || u.Port() != "" {
		key.Fail("only an https URL with no port can be answered")
	}
	return Answer{Host: strings.ToLower(u.Host), Path: u.Path, JSON: n.JSON()}
}

func layout(n node) (l gateway.Layout) {
	n.Map(fields{
		"instructions": into(&l.Instructions, span),
		"attachments":  into(&l.Attachments, list(span)),
		"notes":        into(&l.Notes, list(node.Text)),
	})
	return l
}

func span(n node) (s gateway.Span) {
	n.Map(fields{"from": into(&s.From, node.Text), "to": into(&s.To, node.Text)})
	if s.From == "" {
		n.Fail("from is needed: the text with which this part begins")
	}
	return s
}
