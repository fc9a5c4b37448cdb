// Package cmdtable holds what is known of programs as data: which of their commands
// destroy something, and which flags only preview. The shipped table, programs.yaml,
// has the format of a policy file's "programs" key.
package cmdtable

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/yamlfile"
)

// Kind says how a program's command line is read.
type Kind string

// The kinds of program. The policy reference defines each.
const (
	Cloud      Kind = "cloud"
	Database   Kind = "database"
	Migrations Kind = "migrations"
	Plain      Kind = "plain"
	Compiler   Kind = "compiler"
	Tunnel     Kind = "tunnel"
)

// Table maps a program's name to what files say of it, the earliest first. It never changes once built.
type Table map[string]Program

// Program is every entry for one name.
type Program []entry

type entry struct {
	kind                               Kind
	valued                             []string
	destroys, mirrors, keeps, previews []pattern
	// binding is true of an untrusted file's entry, which nothing else in the table may soften.
	binding bool
}

//go:embed programs.yaml
var shippedYAML string

// Shipped returns the built-in table. It is parsed on first use, so that a hook call does not pay for it.
func Shipped() Table { return shipped() }

var shipped = sync.OnceValue(func() (t Table) {
	err := yamlfile.Read("programs.yaml", []byte(shippedYAML), func(n yamlfile.Node) {
		n.Map(yamlfile.Fields{"programs": func(n yamlfile.Node) { t = Read(n) }})
	})
	if err != nil {
		panic("bug: the embedded table of programs is invalid: " + err.Error())
	}
	return t
})

// Read reads the value of a "programs" key.
func Read(n yamlfile.Node) Table {
	t := Table{}
	n.Entries(func(key, value yamlfile.Node) {
		names := strings.Fields(strings.ToLower(key.Pattern()))
		if len(names) == 0 || strings.ContainsAny(key.Text(), `/\*,`) {
			key.Fail("%q is not a program's name: give no folder or wildcard, and only spaces between several", key.Text())
		}
		e := readEntry(value, names)
		for _, name := range names {
			name = strings.TrimSuffix(name, ".exe")
			t[name] = append(t[name], e)
		}
	})
	return t
}

func readEntry(n yamlfile.Node, names []string) (e entry) {
	patterns := func(into *[]pattern) func(yamlfile.Node) {
		return func(n yamlfile.Node) {
			*into = yamlfile.List(n, func(n yamlfile.Node) pattern { return readPattern(n, names) })
		}
	}
	n.Map(yamlfile.Fields{
		"kind": func(n yamlfile.Node) {
			e.kind = yamlfile.OneOf(Cloud, Database, Migrations, Plain, Compiler, Tunnel)(n)
		},
		"valued":   func(n yamlfile.Node) { e.valued = yamlfile.List(n, readFlag) },
		"destroys": patterns(&e.destroys),
		"mirrors":  patterns(&e.mirrors),
		"keeps":    patterns(&e.keeps),
		"previews": patterns(&e.previews),
	})
	if e.kind == "" && len(e.valued)+len(e.destroys)+len(e.mirrors)+len(e.keeps)+len(e.previews) == 0 {
		n.Fail("a program's entry is empty: give it a kind, or the commands that it destroys with")
	}
	return e
}

func readFlag(n yamlfile.Node) string {
	name := n.Pattern()
	if !isFlag(name) || strings.ContainsAny(name, " =") {
		n.Fail("%q is not one flag, such as -c or --config", name)
	}
	return name
}

// Plus returns t with the entries of a later file.
func (t Table) Plus(later Table) Table {
	all := Table{}
	maps.Copy(all, t)
	for name, p := range later {
		all[name] = slices.Concat(t[name], p)
	}
	return all
}

// Strict returns the part of t that can only make a verdict stricter, and whether that is all of it.
func (t Table) Strict() (strict Table, whole bool) {
	strict, whole = Table{}, true
	for name, p := range t {
		for _, e := range p {
			strict[name] = append(strict[name], entry{destroys: e.destroys, binding: true})
			whole = whole && e.kind == "" && len(e.valued)+len(e.mirrors)+len(e.keeps)+len(e.previews) == 0
		}
	}
	return strict, whole
}

// Lookup returns what the shipped table and then t say of a program.
func (t Table) Lookup(name string) Program { return slices.Concat(Shipped()[name], t[name]) }

// Kind returns the kind that was given last, or "".
func (p Program) Kind() (kind Kind) {
	for _, e := range p {
		if e.kind != "" {
			kind = e.kind
		}
	}
	return kind
}

// Valued lists the flags that take a value.
func (p Program) Valued() (flags []string) {
	for _, e := range p {
		flags = append(flags, e.valued...)
	}
	return flags
}

// Outcome is what a table says of one command line.
type Outcome int

// The outcomes.
const (
	Unlisted Outcome = iota
	Previews         // it changes nothing
	Keeps            // it loses nothing that matters, whatever its words suggest
	Mirrors          // it deletes, at its last operand, what its source lacks
	Destroys
)

// Judge returns the outcome of a command line, and the words of the pattern that decided it.
// A later entry overrules an earlier one. Within one, the longest pattern wins, and in a tie the graver.
func (p Program) Judge(args []string) (outcome Outcome, words []string) {
	line, previews := readLine(args, p.Valued()), false
	for _, e := range p {
		longest := 0
		for i, patterns := range [...][]pattern{Keeps: e.keeps, Mirrors: e.mirrors, Destroys: e.destroys} {
			for _, candidate := range patterns {
				if size := len(candidate.words) + len(candidate.flags); !e.binding && size >= longest && candidate.matches(line) {
					longest, outcome, words = size, Outcome(i), slices.Concat(candidate.words...)
				}
			}
		}
		previews = previews || slices.ContainsFunc(e.previews, func(preview pattern) bool { return preview.matches(line) })
	}
	if previews {
		return Previews, nil
	}
	return outcome, words
}

// Binds reports whether an untrusted file says that a command line destroys something.
func (p Program) Binds(args []string) bool {
	line := readLine(args, nil)
	return slices.ContainsFunc(p, func(e entry) bool {
		return e.binding && slices.ContainsFunc(e.destroys, func(d pattern) bool { return d.matches(line) })
	})
}
