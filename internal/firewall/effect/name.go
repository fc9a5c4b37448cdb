package effect

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// This file works out which program a command means when it does not spell out the name.

// unspelledProgram follows a command whose name is a pattern or has a hole. It reports
// false if the command is to be judged by its arguments, as that of any unknown program is.
func (c *call) unspelledProgram(command shell.Value) (out shell.Value, ok bool) {
	var meant []string
	switch hasHole := shell.HasHole(c.name); {
	case hasHole && isGlob(c.name):
	case hasHole:
		if out, ok := c.earlierValue(command); ok || command.Veil == shell.Unveiled {
			return out, ok
		}
		if meant, ok = pickedProgram(command); !ok {
			meant, ok = versionedProgram(command)
		}
	case isGlob(c.name):
		meant, ok = c.matchingPrograms(command.Text)
	default:
		return shell.Value{}, false
	}
	if !ok {
		if c.sh.Readable(command) {
			c.Unreadable("a program whose name is computed")
		}
		return c.output(), true
	}
	var outputs []shell.Value
	for _, name := range meant {
		outputs = append(outputs, c.execAs([]string{name}))
	}
	c.parse(program{})
	return shell.Join(append(outputs, unknownProgram(c)), ""), true
}

func (c *call) execAs(words []string) shell.Value {
	var args []shell.Value
	for _, word := range words {
		args = append(args, shell.Literal(word))
	}
	return c.sh.Sub().Exec(append(args, c.all...), c.stdin)
}

// earlierValue follows a variable that an earlier call set. The shell may not have lived on, so the program may still be another.
func (c *call) earlierValue(command shell.Value) (shell.Value, bool) {
	for name, value := range c.Notes.Values {
		if _, setAgain := c.sh.Lookup(name); command.Text == shell.Unknown(name).Text && !setAgain && command.Veil <= min(shell.Computed, c.Notes.Variables[name].Veil) {
			return c.output(c.execAs(strings.Fields(value)), unknownProgram(c)), true
		}
	}
	return shell.Value{}, false
}

// pickedProgram reads a name that was picked from a listing, as in $(ls /opt/*/bin/tool | head -1).
// Several known lines could add up to a command, so there may be only one.
func pickedProgram(command shell.Value) (meant []string, ok bool) {
	rest, isWhole := shell.AfterHole(path.Base(command.Text))
	lines := strings.Fields(strings.Join(command.Texts, "\n"))
	if !command.Picked || !isWhole || rest != "" || len(lines) > 1 {
		return nil, false
	}
	return lines, len(lines) == 0 || !strings.ContainsAny(lines[0], "$`'\"\\;&|<>(){")
}

// versionedProgram reads a name such as python$VERSION.
func versionedProgram(command shell.Value) (meant []string, ok bool) {
	name := path.Base(command.Text)
	for _, stem := range strings.Fields("python3. python3 python pip3. pip3 pip php ruby lua gcc- g++- clang- clang++-") {
		version, found := strings.CutPrefix(name, stem)
		if rest, isHole := shell.AfterHole(version); found && isHole && rest == "" && command.Veil == shell.Computed {
			return []string{strings.TrimRight(stem, ".-")}, true
		}
	}
	return nil, false
}

// matchingPrograms returns the files of the session's that a pattern matches. A pattern that
// could stand for a program in the table is a disguise, unless it only leaves the version open.
func (c *call) matchingPrograms(pattern string) (meant []string, ok bool) {
	if _, err := path.Match(c.name, ""); err != nil || containsAny(pattern, "[!", "[:") || !c.sh.Spend(len(pattern)*(len(programs())+len(c.Notes.Files)+len(c.out.Notes.Files))) {
		return nil, false
	}
	full := c.Resolve(c.sh.Dir, pattern)
	if strings.Contains(pattern, "/") {
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(c.Notes.Files)), slices.Sorted(maps.Keys(c.out.Notes.Files))) {
			whole, _ := path.Match(c.Place.Key(full), key)
			found, _ := path.Match(path.Base(full), path.Base(key)) // as find's names are, at any depth
			if (whole || found && isBelow(c.Place.Key(path.Dir(full)), key)) && !isGlob(key) {
				meant = append(meant, path.Dir(key)+"/"+path.Base(key))
			}
		}
		if c.Place.Holds(full) {
			return meant, true // a folder of the project's own programs
		}
	}
	stem := strings.TrimRight(c.name, "*?.-0123456789")
	for _, name := range slices.AppendSeq([]string{"eval", "source", "trap", "alias"}, maps.Keys(programs())) {
		if matches, _ := path.Match(c.name, name); matches && (name != stem || !strings.Contains(pattern, "/")) {
			return nil, false
		}
	}
	if KnowsProgram(stem) {
		meant = append(meant, stem)
	}
	return meant, true
}
