package effect

import (
	"cmp"
	"path"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file follows Windows' programs that list, copy and delete files.

func deleteFiles(c *call) shell.Value {
	for _, file := range c.operands {
		switch whole := wholeOf(file.Text); {
		case c.name == "rd" && !c.has("s"): // only ever an empty folder
		case c.name != "rd" && c.has("s") && whole != file.Text:
			c.remove(c.sh, within(file.With(whole), everyFile), false)
		default:
			c.remove(c.sh, file, c.has("s"))
		}
	}
	return shell.Value{}
}

func windowsCopy(c *call) shell.Value {
	switch {
	case c.has("l") && c.name == "xcopy", len(c.operands) == 0:
	case c.name == "ren":
		c.transfer("mv", c.operands[:1], within(shell.Literal(path.Dir(c.word(0))), c.word(1)))
	case c.name == "move":
		c.transfer("mv", c.operands[:1], shell.Literal(cmp.Or(c.word(1), ".")))
	case oneOf(c.keyword(0), "nul", "/dev/null"):
		c.as("cp", after("/dev/null", c.from(1)...)...)
	default:
		c.transfer("cp", c.operands[:1], shell.Literal(cmp.Or(c.word(1), ".")))
	}
	return c.output()
}

// transfer follows a copy or a move of whole trees. One to a share leaves the machine.
func (c *call) transfer(program string, sources []shell.Value, to shell.Value) {
	if share, ok := strings.CutPrefix(c.Resolve(c.sh.Dir, to.Text), "/unc/"); ok && !strings.HasPrefix(share, "wsl") {
		host, _, _ := strings.Cut(share, "/")
		if workspaceShare, _ := strings.CutPrefix(c.Place.workspace, "/unc/"); !isBelow(host, workspaceShare) {
			host, _, _ = strings.Cut(host, "@") // WebDAV's @SSL
			c.contact(event.Send, to.With(host)).carry(c.read(sources...)...)
		}
	}
	c.as(program, append(after("-r --", sources...), to)...)
}

func robocopy(c *call) shell.Value {
	if len(c.operands) < 2 || c.has("l") {
		return c.output()
	}
	from, to := c.operands[0], c.operands[1]
	if c.has("mir", "purge") { // what the source lacks is deleted
		c.remove(c.sh, to, true).requestedBy(0, "mirror", "sync")
	}
	sources := []shell.Value{within(from, ".")}
	for _, arg := range c.all[min(2, len(c.all)):] { // names of files stand before the options
		if strings.HasPrefix(arg.Text, "/") {
			break
		}
		sources = append(sources, within(from, arg.Text))
	}
	if len(sources) > 1 {
		sources = sources[1:]
	}
	if c.has("mov", "move") {
		c.transfer("mv", sources, to)
	} else {
		c.transfer("cp", sources, to)
	}
	return c.output()
}

func makeLink(c *call) shell.Value {
	if len(c.operands) < 2 {
		return c.output()
	}
	return c.as("ln", c.operands[1], c.operands[0])
}

// dir lists bare names, which a loop may go on to use, only with /b.
func dir(c *call) shell.Value {
	if !c.has("b") {
		return c.output()
	}
	return shell.Join(c.listing(c.operands, nil, c.has("s")), "\n")
}

// listing returns globs for what is in folders. Patterns, if any, select names.
func (c *call) listing(dirs, patterns []shell.Value, deep bool) (found []shell.Value) {
	if len(dirs) == 0 {
		dirs = after(".")
	}
	if !c.sh.Spend(len(dirs) * len(patterns) * 256) {
		return nil
	}
	for _, dir := range dirs {
		whole := dir.With(wholeOf(dir.Text))
		base := path.Base(whole.Text)
		switch {
		case len(patterns) > 0 && wholeOf(patterns[0].Text) != ".":
			for _, pattern := range patterns {
				found = append(found, within(whole, pattern.Text))
			}
		case isGlob(base) || path.Ext(base) != "" && !strings.HasPrefix(base, ".") || strings.HasPrefix(base, ".env"):
			found = append(found, dir)
		case deep:
			found = append(found, within(whole, everyFile))
		default:
			found = append(found, within(whole, "*"))
		}
	}
	return found
}

func findString(c *call) shell.Value {
	if !c.has("c") {
		c.operands = c.from(1)
	}
	return c.veiled(shell.Computed, c.input(c.operands)...)
}

func forFiles(c *call) shell.Value {
	patterns := c.values("m")
	if c.has("d") && patterns == nil {
		patterns = []shell.Value{shell.Unknown("found")}
	}
	for _, file := range c.listing(c.values("p"), patterns, c.has("s")) {
		quoted := file.With(`"` + file.Text + `"`)
		c.runCommandLine(substitute(substitute(c.values("c"), "@path", quoted), "@file", quoted))
	}
	return c.output()
}

func permissions(c *call) shell.Value {
	files := append(c.values("f"), c.operands[:min(1, len(c.operands))]...)
	if c.name != "takeown" && !c.has("grant", "deny", "remove", "reset", "setowner", "inheritance", "g", "p") {
		return c.output()
	}
	mode := "u+rw"
	if c.name == "takeown" || c.has("grant", "g", "p") && containsAny(strings.ToLower(shell.Join(c.from(1), " ").Text), "everyone", "users", "s-1-1-0") {
		mode = "a+rw"
	}
	if c.has("t", "r") {
		mode = "-R " + mode
	}
	return c.as("chmod", after(mode, files...)...)
}
