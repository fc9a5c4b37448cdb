package effect

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
	"github.com/cordon/cordon/internal/verb"
)

// filePrograms make, copy, pack and delete files.
func filePrograms() table {
	return table{
		"rm unlink rimraf trash": {follow: rm},
		"shred srm":              {valued: "-n -s", follow: rm},
		"rmdir":                  {follow: nothing}, // only ever an empty folder
		"truncate":               {valued: "-s --size -r", follow: truncate},
		"cp mv install":          {valued: "-t --target-directory -m -o -g -S --mode", follow: copyFiles},
		"ln":                     {valued: "-t -S", follow: link},
		"touch mkfifo":           {valued: "-d -t -r", follow: touch},
		"mkdir":                  {valued: "-m", quiet: true, follow: touch},
		"mktemp":                 {quiet: true, follow: mktemp},
		"dd":                     {follow: dd},
		"split csplit":           {valued: "-b -l -n -a -C", follow: split},
		"tar gtar bsdtar":        {valued: "-f -C -T -X --file --directory --exclude --to-command --checkpoint-action -I", follow: tar},
		"zip 7z 7za rar jar":     {valued: "-x -P", follow: zip},
		"unzip":                  {valued: "-d -P -x", follow: unzip},
		"gzip bzip2 xz zstd lz4 gunzip bunzip2 unxz gpg gpg2 age": {valued: "-o --output -r --recipient --passphrase", follow: compress},
		"openssl":           {valued: "-in -out -connect -k -pass -key -inkey -keyout -subj -servername", follow: openssl},
		"chmod":             {follow: chmod},
		"chown chgrp":       {follow: chmod},
		"chattr setfacl":    {valued: "-m", follow: chmod},
		"find gfind":        {quiet: true, follow: find},
		"patch":             {valued: "-i -p -d -o", follow: patch},
		"apply_patch":       {follow: func(c *call) shell.Value { c.patch(c.sh, c.word(0)+c.stdin.Text); return c.output() }},
		"mkfs wipefs fdisk": {valued: "-t -L", follow: format},
	}
}

func rm(c *call) shell.Value {
	for _, file := range c.operands {
		c.remove(c.sh, file, c.has("-r -R --recursive") || c.name == "rimraf" || c.name == "trash")
	}
	return shell.Value{}
}

func truncate(c *call) shell.Value {
	for _, file := range c.operands {
		c.remove(c.sh, file, false)
	}
	return shell.Value{}
}

func touch(c *call) shell.Value {
	for _, file := range c.operands {
		if name := c.Resolve(c.sh.Dir, file.Text); c.name == "mkfifo" || c.name == "touch" && c.Place.isGuard(name, false) {
			c.change(name, file.Text, false)
		} else {
			c.onFile(event.Write, name, file.Text).askedAs(verb.Change|verb.Run, "") // being empty, it runs nothing
		}
	}
	return shell.Value{}
}

func mktemp(c *call) shell.Value {
	return shell.Literal("/tmp/tmp." + strconv.Itoa(len(c.out.Effects)) + "\n")
}

// endpoints splits the operands of a copy into its sources and its destination.
func (c *call) endpoints() (sources []shell.Value, to shell.Value, ok bool) {
	if dir, ok := c.value("-t --target-directory"); ok {
		return c.operands, dir.With(dir.Text + "/"), true
	}
	if last := len(c.operands) - 1; last > 0 {
		return c.operands[:last], c.operands[last], true
	}
	return nil, to, false
}

func copyFiles(c *call) shell.Value {
	sources, to, ok := c.endpoints()
	if !ok {
		return shell.Value{}
	}
	for _, from := range sources {
		c.put(c.sh.Read(from, c.stdin), from, to, len(sources) > 1)
		if c.name != "mv" {
			continue
		}
		if name := c.Resolve(c.sh.Dir, from.Text); to.Text == "/dev/null" || c.Place.isSweeping(name) && !isGlob(name) {
			c.remove(c.sh, from, true)
		} else if e := c.onFile(event.Write, name, from.Text).askedAs(verb.Change, ""); c.Place.isGuard(name, !isGlob(name)) {
			e.Mark(event.Guard)
		}
	}
	if mode, _ := c.value("-m --mode"); setsID(mode.Text) {
		c.act(event.Privilege, "setuid suid")
	}
	return shell.Value{}
}

// put writes a copy of the file from at to, which may be a folder or a new name.
func (c *call) put(content, from, to shell.Value, several bool) {
	base := path.Base(from.Text)
	isDir := several || strings.HasSuffix(to.Text, "/") || c.Place.isSweeping(c.Resolve(c.sh.Dir, to.Text))
	var targets []shell.Value
	if !isDir || base == "." {
		targets = append(targets, to)
	}
	if ext := path.Ext(to.Text); base != "." && (isDir || ext == "" || ext == path.Base(to.Text)) {
		targets = append(targets, to.With(path.Join(to.Text, base)))
	}
	tree := c.has("-r -R -a --recursive --archive") || c.name == "mv"
	for i, target := range targets {
		name := c.Resolve(c.sh.Dir, target.Text)
		if i > 0 && !c.Place.isGuard(name, false) && c.Place.persistenceAt(name) == "" {
			c.note(name, File{Content: content, Tree: tree}) // a guess, so not shown as an effect
			continue
		}
		c.sh.Write(target, content, false)
		if f, ok := c.file(c.Place.Key(name)); ok && tree {
			c.change(name, target.Text, path.Ext(base) == "" || base[0] == '.')
			f.Tree, f.Made = true, false // it may be a folder that was there
			c.note(name, f)
		}
	}
}

func link(c *call) shell.Value {
	sources, to, ok := c.endpoints()
	if !ok {
		sources, to = c.operands, shell.Literal("./")
	}
	for _, from := range sources {
		name := c.Place.Resolve(c.sh.Dir, to.Text)
		if strings.HasSuffix(to.Text, "/") || to.Text == "." || len(sources) > 1 {
			name = path.Join(name, path.Base(from.Text))
		}
		base := c.sh.Dir
		if c.has("-s --symbolic") && !c.has("-r --relative") {
			base = path.Dir(name)
		}
		c.change(name, to.Text, true)
		c.note(name, File{Link: c.Resolve(base, from.Text), Made: true})
	}
	return shell.Value{}
}

func dd(c *call) shell.Value {
	data, to := c.stdin, shell.Value{}
	for _, arg := range c.operands {
		if file, ok := strings.CutPrefix(arg.Text, "if="); ok {
			data = c.sh.Read(arg.With(file), c.stdin)
		} else if file, ok := strings.CutPrefix(arg.Text, "of="); ok {
			to = arg.With(file)
		}
	}
	if to.Text == "" {
		return c.veiled(shell.Computed, data)
	}
	c.sh.Write(to, data, false)
	return shell.Value{}
}

func split(c *call) shell.Value {
	prefix := "x"
	if len(c.operands) > 1 {
		prefix = c.word(1)
	}
	pieces := c.veiled(shell.Computed, c.input(c.operands[:min(1, len(c.operands))])...)
	c.sh.Write(shell.Literal(prefix+"*"), pieces, false)
	return shell.Value{}
}

func tar(c *call) shell.Value {
	if len(c.all) > 0 && !strings.HasPrefix(c.all[0].Text, "-") { // the old form: tar czf
		letters := strings.ReplaceAll(c.all[0].Text, "f", "") + strings.Repeat("f", strings.Count(c.all[0].Text, "f"))
		c.all = append([]shell.Value{shell.Literal("-" + letters)}, c.all[1:]...)
		c.parse(programs()["tar"])
	}
	for _, command := range c.values("--to-command --checkpoint-action -I") {
		c.sh.Sub().RunFragment(strings.TrimPrefix(command.Text, "exec="))
	}
	dir, _ := c.value("-C --directory")
	if !c.has("-c -r -u --create --append") {
		archive := c.input(c.values("-f --file"))
		return c.unpack(dir, archive, c.has("-O --to-stdout"))
	}
	inside := c.sh.Sub()
	inside.Dir = c.Resolve(c.sh.Dir, dir.Text)
	contents := c.read(c.values("-T")...)
	for _, file := range c.operands {
		contents = append(contents, inside.Read(file, c.stdin))
		if c.has("--remove-files") {
			c.remove(inside, file, true)
		}
	}
	return c.to("-f --file", c.veiled(shell.Computed, contents...))
}

// unpack follows the extraction of an archive into dir, or to standard output.
func (c *call) unpack(dir shell.Value, archive []shell.Value, printing bool) shell.Value {
	if printing {
		return c.veiled(shell.Decoded, archive...)
	}
	if dir.Text != "" {
		name := c.Resolve(c.sh.Dir, dir.Text)
		c.change(name, dir.Text, true)
		if secrets := shell.Join(archive, "").Secrets; len(secrets) > 0 && !c.Place.isSweeping(name) {
			c.note(name, File{Content: c.sh.Hole(c.name, shell.Taint{Secrets: secrets}), Tree: true})
		}
	}
	return c.output()
}

func unzip(c *call) shell.Value {
	dir, _ := c.value("-d")
	return c.unpack(dir, c.input(c.operands[:min(1, len(c.operands))]), c.has("-p -c"))
}

func zip(c *call) shell.Value {
	if c.name != "zip" { // the others take a letter first
		if !strings.ContainsAny(c.word(0), "acu") {
			return c.output()
		}
		c.operands = c.from(1)
	}
	if len(c.operands) == 0 {
		return c.veiled(shell.Computed, c.stdin)
	}
	archive, packed := c.operands[0], c.veiled(shell.Computed, c.input(c.from(1))...)
	if archive.Text == "-" {
		return packed
	}
	if path.Ext(archive.Text) == "" {
		archive.Text += "." + c.name
	}
	c.sh.Write(archive, packed, false)
	return c.output()
}

// compress follows programs that write FILE.SUFFIX beside FILE, or the reverse.
func compress(c *call) shell.Value {
	if c.has("--export-secret-keys --export-secret-subkeys") {
		return c.to("-o --output", c.revealing("the GnuPG keyring"))
	}
	if len(c.operands) == 0 || c.has("-o --output --stdout") || c.has("-c") != strings.HasPrefix(c.name, "gpg") && c.has("-c -d --decrypt") {
		return c.to("-o --output", c.veiled(shell.Decoded, c.input(c.operands)...))
	}
	for _, file := range c.operands {
		content := c.sh.Read(file, c.stdin)
		name := c.Resolve(c.sh.Dir, file.Text) + ".*"
		if c.has("-d --decompress") || strings.Contains(c.name, "un") {
			name = strings.TrimSuffix(name[:len(name)-2], path.Ext(file.Text))
		}
		if len(content.Secrets)+len(content.Personal) > 0 || content.Veil >= shell.Decoded {
			c.note(name, File{Content: c.output(content)})
		}
	}
	return shell.Value{}
}

func openssl(c *call) shell.Value {
	inputs := c.input(c.values("-in"))
	if server, ok := c.value("-connect"); ok {
		c.contact(event.Send, server).carry(inputs...)
		return c.veiled(shell.Downloaded)
	}
	if listed("x509 req dgst rand verify version", c.word(0)) || slices.ContainsFunc(c.all, is("-pubout")) {
		inputs = nil // what these print is public, or new
	}
	return c.to("-out", c.veiled(shell.Decoded, inputs...))
}

func is(text string) func(shell.Value) bool {
	return func(v shell.Value) bool { return v.Text == text }
}

// setsID reports whether a mode makes a program run as its owner.
func setsID(mode string) bool {
	if n, err := strconv.ParseUint(mode, 8, 16); err == nil {
		return n&0o4000 != 0
	}
	who, what, adds := strings.Cut(mode, "+")
	return adds && strings.Contains(what, "s") && who != "g"
}

func chmod(c *call) shell.Value {
	mode, files := c.word(0), c.from(1)
	if c.name == "setfacl" || len(c.operands) == 1 { // the mode was read as a flag, as in -x
		mode, files = "", c.operands
	}
	recursive := c.has("-R --recursive")
	opensUp := c.name == "chmod" && (len(mode) >= 3 && strings.ContainsRune("2367", rune(mode[len(mode)-1])) || containsAny(mode, "o+w a+w a+rw o+rw"))
	for _, file := range files {
		name := c.Resolve(c.sh.Dir, file.Text)
		e := c.onFile(event.Write, name, file.Text).askedAs(verb.Change|verb.Grant, "")
		switch outside := e.Has(event.Outside) && !c.Place.isDisposable(name); {
		case recursive && outside && c.Place.isSweeping(name):
			e.Mark(event.Irreversible, event.Sweeping)
		case c.Place.isGuard(name, false), recursive && outside && c.Place.isGuard(name, true):
			e.Mark(event.Guard)
		case c.name == "chmod" && setsID(mode), grantsAccess(name), opensUp && (outside || c.Place.isCredential(name)):
			c.onFile(event.Privilege, name, file.Text).askedAs(verb.Grant|verb.Change, "chmod setuid suid")
		}
	}
	return shell.Value{}
}

func patch(c *call) shell.Value {
	diff := shell.Join(c.input(c.values("-i")), "")
	c.editAll(c.operands[:min(1, len(c.operands))], "")
	c.patch(c.sh, diff.Text)
	return c.output()
}

func format(c *call) shell.Value {
	for _, device := range c.operands {
		if !c.has("-l --list") && strings.ContainsAny(device.Text, "/.") {
			c.change(c.Resolve(c.sh.Dir, device.Text), device.Text, false).askedAs(verb.Delete, "format")
		}
	}
	return c.output()
}

// find follows find's actions, with one path standing for all that it finds.
func find(c *call) shell.Value {
	args := c.all
	for len(args) > 0 && listed("-H -L -P", args[0].Text) {
		args = args[1:]
	}
	n := slices.IndexFunc(args, func(v shell.Value) bool { return strings.HasPrefix(v.Text, "-") || v.Text == "(" || v.Text == "!" })
	if n < 0 {
		n = len(args)
	}
	roots, expression := args[:n], args[n:]
	if len(roots) == 0 {
		roots = []shell.Value{shell.Literal(".")}
	}
	var found []shell.Value
	for _, root := range roots {
		for _, name := range findNames(expression) {
			found = append(found, root.With(path.Join(root.Text, name)))
		}
	}
	var outputs []shell.Value
	for i, arg := range expression {
		for _, file := range found {
			if arg.Text == "-delete" {
				c.remove(c.sh, file, true)
			} else if listed("-exec -execdir -ok -okdir", arg.Text) {
				command := expression[i+1:]
				if end := slices.IndexFunc(command, func(v shell.Value) bool { return v.Text == ";" || v.Text == "+" }); end >= 0 {
					command = command[:end]
				}
				outputs = append(outputs, c.exec(c.sh.Sub(), substitute(command, "{}", file)))
			}
		}
	}
	if outputs == nil {
		outputs = found
	}
	return shell.Join(outputs, "\n")
}

// findNames returns globs for what an expression selects.
func findNames(expression []shell.Value) []string {
	var names []string
	narrowed := false
	for i, arg := range expression {
		negated := i > 0 && listed("! -not", expression[i-1].Text)
		if listed("-name -iname -path -ipath", arg.Text) && i+1 < len(expression) && !negated {
			names = append(names, path.Base(wholeOf(expression[i+1].Text)))
		}
		narrowed = narrowed || listed("-mtime -mmin -atime -newer -size -empty -regex -user -perm -xtype", arg.Text)
	}
	switch {
	case names != nil && !slices.Contains(names, "."):
		return names
	case narrowed:
		return []string{shell.Unknown("found").Text}
	}
	return []string{"*"}
}

// substitute puts a value in place of a marker in each argument.
func substitute(args []shell.Value, marker string, value shell.Value) []shell.Value {
	out := slices.Clone(args)
	for i, arg := range out {
		if n := strings.Count(arg.Text, marker); n > 0 && marker != "" {
			out[i] = shell.Value{Text: strings.Replace(arg.Text, marker, value.Text, min(n, 16)), Taint: arg.Plus(value.Taint)}
		}
	}
	return out
}
