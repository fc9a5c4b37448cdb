package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/powershell"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// itemCmdlets act on files, and through the same paths on variables and the registry.
func itemCmdlets() map[string]cmdlet {
	const (
		at      = "path|literalpath|lp|pspath|filepath* "
		filters = " recurse filter= include= exclude= "
	)
	return map[string]cmdlet{
		"remove-item":                      {signature: at + filters + "stream=", follow: removeItem},
		"clear-content clear-item":         {signature: at + filters, follow: removeItem},
		"copy-item move-item":              {signature: at + "destination*" + filters + "container tosession= fromsession=", follow: copyItem},
		"rename-item":                      {signature: at + "newname*", follow: copyItem},
		"new-item":                         {signature: at + "name= itemtype|type= value|target=", follow: newItem},
		"set-content add-content set-item": {signature: at + "value* nonewline asbytestream stream=", quiet: true, follow: setContent},
		"out-file tee-object export-csv export-clixml": {
			signature: at + "append value|inputobject= variable= nonewline noclobber notypeinformation width= delimiter=", quiet: true, follow: setContent,
		},
		"get-content import-csv import-clixml format-hex": {
			signature: at + filters + "raw totalcount|head|first= tail|last= wait readcount= delimiter= asbytestream stream=", quiet: true, follow: getContent,
		},
		"select-string":                      {signature: "pattern* " + at + filters + "context= inputobject= simplematch casesensitive quiet list notmatch allmatches raw", quiet: true, follow: selectString},
		"get-childitem":                      {signature: at + "filter* recurse|s include= exclude= depth= attributes= name file directory hidden", quiet: true, follow: childItems},
		"get-item resolve-path convert-path": {signature: at + filters + "relative", quiet: true, follow: getItem},
		"join-path":                          {signature: "path* childpath|additionalchildpath+ resolve", quiet: true, follow: joinPath},
		"split-path":                         {signature: at + "parent leaf leafbase extension qualifier resolve", quiet: true, follow: splitPath},
		"new-temporaryfile":                  {quiet: true, follow: func(c *cmdletCall) []shell.Value { return after(mktemp(c.call).Text) }},
		"compress-archive expand-archive":    {signature: at + "destinationpath* compressionlevel= update", follow: archiveItem},
		"set-itemproperty new-itemproperty":  {signature: at + "name* value* propertytype|type=", follow: setProperty},
		"remove-itemproperty":                {signature: at + "name*", follow: removeItem},
		"set-acl": {signature: at + "aclobject*", follow: func(c *cmdletCall) []shell.Value {
			return []shell.Value{c.as("chmod", after("a+rw", c.paths()...)...)}
		}},
	}
}

// files returns a parameter's values as paths.
func (c *cmdletCall) files(parameter string) []shell.Value {
	files := c.Values(parameter)
	for i, file := range files {
		files[i] = powershell.Slashed(file)
	}
	return files
}

// paths returns the items that a cmdlet acts on, whether they are named or piped.
func (c *cmdletCall) paths() (files []shell.Value) {
	if files = c.files("path"); files != nil {
		return files
	}
	for _, v := range c.piped {
		for line := range strings.Lines(v.Text) {
			files = append(files, powershell.Slashed(v.With(strings.TrimSpace(line))))
		}
	}
	return files
}

// selected is paths, narrowed by -Filter and -Include.
func (c *cmdletCall) selected() []shell.Value {
	if patterns := slices.Concat(c.Values("filter"), c.Values("include")); patterns != nil {
		return c.listing(c.paths(), patterns, c.Has("recurse"))
	}
	return c.paths()
}

// drive returns the drive of an item that is no file, such as "env" or "registry", and the rest of its path.
func (c *cmdletCall) drive(item shell.Value) (drive, rest string) {
	name := item.Text
	if !strings.Contains(name, ":") && !strings.HasPrefix(name, "~") {
		name = c.sh.Dir + "/" + name // after Set-Location HKCU:
	}
	before, rest, found := strings.Cut(name, ":")
	switch drive = strings.ToLower(path.Base(before)); {
	case found && (oneOf(drive, "hkcu", "hklm", "hkcr", "hku", "cert") || strings.HasSuffix(drive, "registry")):
		return "registry", name
	case found && oneOf(drive, "env", "variable", "function", "alias"):
		return drive, strings.ToUpper(strings.Trim(rest, "/"))
	}
	return "", name
}

// variables returns what a path in env: stands for.
func (c *cmdletCall) variables(name string) shell.Value {
	if name == "" || isGlob(name) {
		return c.revealing(environment)
	}
	return c.sh.Getenv(name)
}

func removeItem(c *cmdletCall) []shell.Value {
	for _, item := range append(c.selected(), c.Extra...) {
		if drive, _ := c.drive(item); drive == "registry" {
			c.deleteRegistry(item)
		} else if drive == "" && item.Text != "" && c.name != "remove-itemproperty" {
			c.remove(c.sh, item, c.Has("recurse"))
		}
	}
	return nil
}

func copyItem(c *cmdletCall) []shell.Value {
	sources, to := c.selected(), c.files("destination")
	if c.Has("path") && len(c.piped) > 0 && to == nil && !c.Has("newname") { // the only position left is the destination's
		to, c.Binding = sources, powershell.Binding{}
		sources = c.paths()
	}
	switch {
	case len(sources) == 0:
	case c.name == "rename-item":
		c.transfer("mv", sources[:1], within(shell.Literal(path.Dir(sources[0].Text)), c.Text("newname")))
	case c.name == "move-item":
		c.transfer("mv", sources, append(to, shell.Literal("."))[0])
	default:
		c.transfer("cp", sources, append(to, shell.Literal("."))[0])
	}
	return nil
}

func newItem(c *cmdletCall) []shell.Value {
	items := c.files("path")
	if c.Has("name") {
		items = []shell.Value{within(shell.Join(items, ""), c.Text("name"))}
	}
	kind := strings.ToLower(c.Text("itemtype"))
	for _, item := range items {
		switch drive, name := c.drive(item); {
		case drive == "registry":
			c.setRegistry(name, nil, c.Values("value"))
		case drive != "":
		case containsAny(kind, "link", "junction") && c.Has("value"):
			c.as("ln", c.files("value")[0], item)
		case c.Has("value") || len(c.piped) > 0:
			c.sh.Write(item, shell.Join(append(c.Values("value"), c.piped...), "\n"), false)
		case strings.HasPrefix(kind, "d") || oneOf(c.run.Argv[0], "mkdir", "md"):
			c.as("mkdir", item)
		case c.Has("force"): // which empties a file that is there
			c.sh.Write(item, shell.Value{}, false)
		default:
			c.as("touch", item)
		}
	}
	return items
}

func setContent(c *cmdletCall) []shell.Value {
	items, data := c.files("path"), shell.Join(append(c.Values("value"), c.piped...), "\n")
	if items == nil && c.Has("value") { // the items are piped
		items, data = c.paths(), shell.Join(c.Values("value"), "\n")
	}
	for _, item := range items {
		switch drive, name := c.drive(item); drive {
		case "":
			c.sh.Write(item, data.With(data.Text+"\n"), c.name == "add-content" || c.Has("append"))
		case "env":
			c.sh.Set(name, data)
		case "registry":
			c.setRegistry(name, nil, []shell.Value{data})
		default:
			c.Unreadable("a command that is defined through " + drive + ":")
		}
	}
	if c.name == "tee-object" {
		return c.piped
	}
	return nil
}

func getContent(c *cmdletCall) (contents []shell.Value) {
	for _, item := range c.selected() {
		if drive, name := c.drive(item); drive == "env" {
			contents = append(contents, c.variables(name))
		} else {
			content := c.sh.Read(item, shell.Value{})
			contents = append(contents, content.With(strings.TrimSuffix(content.Text, "\n")))
		}
	}
	return contents
}

func selectString(c *cmdletCall) []shell.Value {
	inputs := append(c.read(c.files("path")...), c.Values("inputobject")...)
	for _, v := range c.piped { // files or text
		if v.Known() && !strings.Contains(v.Text, "\n") && c.Place.IsCredential(v.Text) {
			v = c.sh.Read(v, shell.Value{})
		}
		inputs = append(inputs, v)
	}
	if c.Has("quiet") {
		return []shell.Value{c.output()}
	}
	return []shell.Value{c.veiled(shell.Computed, inputs...)}
}

func childItems(c *cmdletCall) []shell.Value {
	dirs := c.paths()
	if len(dirs) > 0 {
		if drive, name := c.drive(dirs[0]); drive == "env" {
			return []shell.Value{c.variables(name)}
		}
	}
	return c.listing(dirs, slices.Concat(c.Values("filter"), c.Values("include")), c.Has("recurse") || c.Has("depth"))
}

func getItem(c *cmdletCall) []shell.Value {
	items := c.selected()
	for i, item := range items {
		if drive, name := c.drive(item); drive == "env" {
			items[i] = c.variables(name)
		} else if drive == "" {
			items[i].Text = c.Resolve(c.sh.Dir, item.Text)
		}
	}
	return items
}

func joinPath(c *cmdletCall) (joined []shell.Value) {
	child := shell.Join(c.files("childpath"), "/")
	for _, dir := range c.paths() {
		if c.sh.Spend(len(child.Text)) {
			joined = append(joined, shell.Join([]shell.Value{within(dir, ""), child}, ""))
		}
	}
	return joined
}

func splitPath(c *cmdletCall) []shell.Value {
	items := c.paths()
	for i, item := range items {
		if c.Has("leaf") || c.Has("leafbase") || c.Has("extension") {
			items[i].Text = path.Base(item.Text)
		} else if item.Known() || strings.Contains(item.Text, "/") {
			items[i].Text = path.Dir(item.Text)
		}
	}
	return items
}

func archiveItem(c *cmdletCall) []shell.Value {
	to := powershell.Slashed(shell.Literal(cmp.Or(c.Text("destinationpath"), ".")))
	if contents := c.read(c.paths()...); c.name == "expand-archive" {
		c.unpack(to, contents, false)
	} else {
		if path.Ext(to.Text) == "" {
			to.Text += ".zip"
		}
		c.sh.Write(to, c.veiled(shell.Computed, contents...), false)
	}
	return nil
}

func setProperty(c *cmdletCall) []shell.Value {
	for _, item := range c.paths() {
		if drive, name := c.drive(item); drive == "registry" || strings.HasPrefix(strings.ToLower(item.Text), "hkey_") {
			c.setRegistry(name, c.Values("name"), c.Values("value"))
		} else if name := c.Resolve(c.sh.Dir, item.Text); drive == "" {
			c.onFile(event.Write, name, item.Text)
		}
	}
	return nil
}
