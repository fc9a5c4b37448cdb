package effect

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/shell"
)

// unknownProgram assumes the worst that the arguments show: it reads the
// private files and changes the protected ones, and contacts the URLs.
func unknownProgram(c *call) shell.Value {
	if i := slices.IndexFunc(c.all, is("--")); i >= 0 && i+1 < len(c.all) {
		if _, known := lookupProgram(c.all[i+1].Text); known { // it wraps that program
			command := c.all[i+1:]
			c.all = c.all[:i]
			return c.output(unknownProgram(c), c.exec(c.sh.Sub(), command))
		}
	}
	c.migrationTask()
	inputs := []shell.Value{c.stdin}
	var urls []shell.Value
	for _, arg := range c.all {
		_, value, isPair := strings.Cut(arg.Text, "=")
		if !isPair || isURL(arg.Text) {
			value = arg.Text
		}
		if isURL(value) {
			urls = append(urls, arg.With(value))
		} else if value != "" && value[0] != '-' && !strings.ContainsAny(value, " \n") {
			inputs = append(inputs, c.mention(arg.With(strings.TrimPrefix(value, "@"))))
		}
	}
	for _, url := range urls {
		c.contact(event.Fetch, url).carry(inputs...)
	}
	out := shell.Taint{}
	if len(urls) > 0 {
		out.Veil = shell.Downloaded
	} else if c.stdin.Text != "" {
		out.Veil = shell.Computed
	}
	result := c.veiled(out.Veil, inputs...)
	if file, ok := c.value("-o -out --out --output"); ok && strings.ContainsAny(file.Text, "./") {
		c.sh.Write(file, c.sh.Hole(c.name, shell.Taint{Secrets: result.Secrets, Personal: result.Personal}), false)
	}
	return result
}

// mention handles an argument that may or may not be a file, and returns the
// private data that it stands for.
func (c *call) mention(arg shell.Value) shell.Value {
	name := c.Resolve(c.sh.Dir, arg.Text)
	if c.Place.isProtected(name) && !c.has("--check --dry-run") {
		c.change(name, arg.Text, false)
	}
	taint := shell.Taint{Secrets: arg.Secrets}
	if f, _ := c.file(c.Place.Key(name)); c.Place.isCredential(name) || len(f.Content.Secrets) > 0 {
		taint.Secrets = c.sh.Read(arg, c.stdin).Secrets
	}
	return shell.Value{Taint: taint}
}
