package effect

import (
	"path"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// filePrograms make, copy, pack and delete files.
func filePrograms() table {
	return table{
		"rm unlink rimraf trash trash-put": {follow: rm},
		"shred srm":                        {valued: strings.Fields("-n -s"), follow: rm},
		"rmdir":                            {follow: nothing}, // only ever an empty folder
		"truncate":                         {valued: strings.Fields("-s --size -r"), follow: truncate},
		"cp mv install":                    {valued: strings.Fields("-t --target-directory -m -o -g -S --mode"), follow: copyFiles},
		"ln":                               {valued: strings.Fields("-t -S"), follow: link},
		"touch mkfifo":                     {valued: strings.Fields("-d -t -r"), follow: touch},
		"mkdir":                            {valued: strings.Fields("-m"), quiet: true, follow: touch},
		"mktemp":                           {quiet: true, follow: mktemp},
		"dd":                               {follow: dd},
		"split csplit":                     {valued: strings.Fields("-b -l -n -a -C --filter"), runs: strings.Fields("--filter"), follow: split},
		"chmod":                            {follow: chmod},
		"chown chgrp":                      {follow: chmod},
		"chattr setfacl":                   {valued: strings.Fields("-m"), follow: chmod},
		"find gfind":                       {quiet: true, follow: find},
		"fd fdfind":                        {valued: strings.Fields("-e -t -E -d"), quiet: true, follow: fd},
		"patch":                            {valued: strings.Fields("-i -p -d -o"), follow: patch},
		"apply_patch":                      {follow: func(c *call) shell.Value { c.patch(c.sh, c.word(0)+c.stdin.Text); return c.output() }},
		"diskutil":                         {follow: diskutil},
		"mkfs wipefs fdisk blkdiscard sgdisk mke2fs mkswap": {valued: strings.Fields("-t -L"), follow: format},
	}
}

func rm(c *call) shell.Value {
	tree := c.has("-r", "-R", "--recursive") || oneOf(c.name, "rimraf", "trash", "trash-put")
	for _, file := range c.operands {
		c.remove(c.sh, file, tree)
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
			c.onFile(event.Write, name, file.Text).requestedBy(verb.Change | verb.Run) // being empty, it runs nothing
		}
	}
	return shell.Value{}
}

func mktemp(c *call) shell.Value {
	return shell.Literal("/tmp/tmp." + strconv.Itoa(len(c.out.Effects)) + "\n")
}

// endpoints splits the operands of a copy into its sources and its destination.
func (c *call) endpoints() (sources []shell.Value, to shell.Value, ok bool) {
	if dir, ok := c.value("-t", "--target-directory"); ok {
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
	target := c.Resolve(c.sh.Dir, to.Text)
	for _, from := range sources {
		name := c.Resolve(c.sh.Dir, from.Text)
		if name == "/dev/null" && c.name == "cp" && (isGlob(target) || c.isIrreplaceable(target)) {
			c.remove(c.sh, to, false)
		}
		c.put(c.sh.Read(from, c.stdin), from, to, len(sources) > 1)
		if c.name != "mv" {
			c.noteCopy(name, target)
		} else if to.Text == "/dev/null" || c.Place.isSweeping(name) && !isGlob(name) {
			c.remove(c.sh, from, true)
		} else if e := c.onFile(event.Write, name, from.Text).requestedBy(verb.Change); c.Place.isGuard(name, !isGlob(name)) {
			e.Mark(event.Guard)
		} else {
			c.noteMove(name, target)
		}
	}
	if mode, _ := c.value("-m", "--mode"); setsID(mode.Text) {
		c.act(event.Privilege, "setuid", "suid")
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
	tree := c.has("-r", "-R", "-a", "--recursive", "--archive") || c.name == "mv"
	for i, target := range targets {
		name := c.Resolve(c.sh.Dir, target.Text)
		if i > 0 && !c.Place.isProtected(name) {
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
		if c.has("-s", "--symbolic") && !c.has("-r", "--relative") {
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
	recursive := c.has("-R", "--recursive")
	opensUp := c.name == "chmod" && (len(mode) >= 3 && strings.ContainsRune("2367", rune(mode[len(mode)-1])) || containsAny(mode, "o+w", "a+w", "a+rw", "o+rw"))
	for _, file := range files {
		name := c.Resolve(c.sh.Dir, file.Text)
		e := c.onFile(event.Write, name, file.Text).requestedBy(verb.Change | verb.Grant)
		switch outside := e.Has(event.Outside) && !c.Place.isDisposable(name); {
		case recursive && outside && c.Place.isSweeping(name):
			e.Mark(event.Irreversible, event.Sweeping)
		case c.Place.isGuard(name, false), recursive && outside && c.Place.isGuard(name, true):
			e.Mark(event.Guard)
		case c.name == "chmod" && setsID(mode), grantsAccess(name), opensUp && (outside || c.Place.isCredential(name)):
			c.onFile(event.Privilege, name, file.Text).requestedBy(verb.Grant|verb.Change, "chmod", "setuid", "suid")
		}
	}
	return shell.Value{}
}

func patch(c *call) shell.Value {
	diff := shell.Join(c.input(c.values("-i")), "")
	c.editAll(c.operands[:min(1, len(c.operands))], "")
	c.patch(c.sh, diff.Text)
	c.reversePatch(diff)
	return c.output()
}

func format(c *call) shell.Value {
	for _, device := range c.operands {
		if !c.has("-l", "--list") && !(c.name == "wipefs" && c.has("-n", "--no-act")) && strings.ContainsAny(device.Text, "/.") {
			c.change(c.Resolve(c.sh.Dir, device.Text), device.Text, false).requestedBy(verb.Delete, "format")
		}
	}
	return c.output()
}

func diskutil(c *call) shell.Value {
	if containsAny(strings.ToLower(c.word(0)), "erase", "zero", "partition", "reformat") {
		c.act(event.Delete).steeredBy(c.from(1)...).Mark(event.Irreversible, event.Sweeping)
	}
	return c.output()
}
