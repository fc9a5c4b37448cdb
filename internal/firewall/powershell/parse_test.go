package powershell

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// everyday returns the lines of testdata/everyday.txt.
func everyday(t testing.TB) (valid, invalid []string) {
	t.Helper()
	source, err := os.ReadFile("testdata/everyday.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(string(source)), "\n")[1:]
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, " ⏎ ", "\n")
	}
	i := slices.Index(lines, "== invalid")
	return lines[:i], lines[i+1:]
}

// commandsIn returns each command's words: the value of a constant, and the source of any other.
func commandsIn(n *node) (commands [][]string) {
	if n.kind == command {
		var words []string
		for _, word := range n.kids {
			switch word.kind {
			case literal:
				words = append(words, word.text)
			case verbatim:
				words = append(words, "--%", word.text)
			default:
				words = append(words, word.raw)
			}
		}
		commands = append(commands, words)
	}
	for _, kid := range n.kids {
		commands = append(commands, commandsIn(kid)...)
	}
	return commands
}

func TestEverydayLinesParse(t *testing.T) {
	valid, invalid := everyday(t)
	for _, line := range valid {
		if _, err := parse(line); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
	for _, line := range invalid {
		if _, err := parse(line); err == nil {
			t.Errorf("%s: no error", line)
		}
	}
}

func TestNestingIsCapped(t *testing.T) {
	for _, unit := range []string{"(", "{", "$(", `"$(`, "@{a=", "-not ", "[a]", ",", "$a=", "if(1){", "return ", "1+", "$a[", "(1)?", "function f{"} {
		if _, err := parse(strings.Repeat(unit, 100_000) + "1"); err == nil {
			t.Errorf("%s: no error", unit)
		}
	}
}

// FuzzParse checks that no text crashes the parser, and that in single quotes any text is one argument.
func FuzzParse(f *testing.F) {
	valid, invalid := everyday(f)
	for _, line := range slices.Concat(valid, invalid) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if script, err := parse(text); (script == nil) == (err == nil) {
			t.Errorf("got %v and %v", script, err)
		}
		text = strings.Map(plain, text)
		script, err := parse("a '" + strings.ReplaceAll(text, "'", "''") + "'; b")
		if err != nil || !slices.EqualFunc(commandsIn(script), [][]string{{"a", text}, {"b"}}, slices.Equal) {
			t.Errorf("%q in quotes: %v", text, err)
		}
	})
}
