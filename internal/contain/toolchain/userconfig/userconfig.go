// Package userconfig finds and parses the settings of the user's package managers.
// Package toolchain copies them into the sandbox, package registry takes the
// registries from them, and package toolsecret the host that each token is for.
package userconfig

import (
	"cmp"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"
)

// User reads one user's settings.
type User struct {
	Home   string
	Getenv func(name string) string
	// Read returns a file's text, or "" if it is missing or an agent could have written it.
	Read func(path string) string
}

// Path is the value of variable, or else a path under the home folder. For the
// latter, the XDG variables move .config, .cache and .local/share.
func (u User) Path(variable, underHome string) string {
	if value := u.Getenv(variable); filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	for dir, xdg := range map[string]string{".config/": "XDG_CONFIG_HOME", ".cache/": "XDG_CACHE_HOME", ".local/share/": "XDG_DATA_HOME"} {
		if rest, ok := strings.CutPrefix(underHome, dir); ok && filepath.IsAbs(u.Getenv(xdg)) {
			return filepath.Join(u.Getenv(xdg), rest)
		}
	}
	return filepath.Join(u.Home, underHome)
}

// File reads the file at [User.Path].
func (u User) File(variable, underHome string) string { return u.Read(u.Path(variable, underHome)) }

// Cargo reads cargo's "config" or "credentials". As in cargo, a file without ".toml" wins.
func (u User) Cargo(name string) (path, text string) {
	path = filepath.Join(u.Path("CARGO_HOME", ".cargo"), name)
	if text = u.Read(path); text != "" {
		return path, text
	}
	return path + ".toml", u.Read(path + ".toml")
}

// UV reads uv.toml.
func (u User) UV() Document { return TOML(u.File("UV_CONFIG_FILE", ".config/uv/uv.toml")) }

// Bun reads .bunfig.toml. A registry that is given as a bare address becomes a table with a "url".
func (u User) Bun() Document {
	d := TOML(cmp.Or(u.File("", ".config/.bunfig.toml"), u.File("", ".bunfig.toml")))
	asTable := func(in Document, key string) {
		if address, ok := in[key].(string); ok {
			in[key] = map[string]any{"url": address}
		}
	}
	install := d.Table("install")
	asTable(install, "registry")
	for scope := range install.Table("scopes") {
		asTable(install.Table("scopes"), scope)
	}
	return d
}

// Yarn is the registries in a .yarnrc.yml.
type Yarn struct {
	Default    YarnServer            `yaml:",inline"`
	Scopes     map[string]YarnServer `yaml:"npmScopes"`
	Registries map[string]YarnServer `yaml:"npmRegistries"` // by address
}

// YarnServer is a registry and its credentials.
type YarnServer struct {
	Address string `yaml:"npmRegistryServer"`
	Token   string `yaml:"npmAuthToken"`
	Ident   string `yaml:"npmAuthIdent"`
}

// ParseYarn reads a .yarnrc.yml. With an error it returns what it could read.
func ParseYarn(text string) (y Yarn, err error) {
	err = yaml.Unmarshal([]byte(text), &y)
	return y, err
}
