package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestSpacesThatAreNoneAreNamed(t *testing.T) {
	read := func(source string) error {
		return Read("f.yaml", []byte(source), func(n Node) {
			n.Map(Fields{"outer": func(n Node) { n.Map(Fields{"inner": func(n Node) { n.Bool() }}) }})
		})
	}
	if err := read("outer:\n  inner: true\n"); err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		"outer:\n\tinner: true\n":           "not tabs",
		"outer:\n\u00a0\u00a0inner: true\n": "no-break space",
		"outer:\n  inner:\u00a0true\n":      "no-break space",
	} {
		if err := read(source); err == nil || !strings.HasPrefix(err.Error(), "f.yaml:2:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want line 2 and %q", source, err, want)
		}
	}
}

func TestAsPeopleTypeIt(t *testing.T) {
	for source, want := range map[string]string{
		"a: True\nb: FALSE": "", "```yaml\na: true\n```": "remove the ``` lines", "a:\u00a0true\nb: false": "the line before has a no-break space",
	} {
		var a, b bool
		err := Read("f", []byte(source), func(n Node) { n.Map(Fields{"a": func(n Node) { a = n.Bool() }, "b": func(n Node) { b = n.Bool() }}) })
		if want == "" && (err != nil || !a || b) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, %v, %v", source, a, b, err)
		}
	}
}

func TestSlipsInPatternsAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		"- db/**\n- \"*.a\"\n- '“b”'":  "",
		"- a\n- *.corp.example":        "f:2: not valid YAML: unknown anchor '.corp.example' referenced" + needsQuotes,
		"[a, **/b]":                    needsQuotes,
		"- ! (a < 5)":                  needsQuotes,
		"- !has(a) || b":               needsQuotes,
		"[! a]":                        needsQuotes,
		"- !a.example":                 "f:1: an item of the file needs a single value" + needsQuotes,
		"- a\n- “db/**”":               "f:2: an item of the file starts with the curly quote “",
		"- a\n# caf\xe9 \n":            "f:2: this line is not UTF-8",
		"-\x00 \x00a\x00":              "UTF-16 without a byte order mark",
		"\xff\xfe[\x00*\x00.\x00]\x00": needsQuotes,
	} {
		err := Read("f", []byte(source), func(n Node) { List(n, Node.Pattern) })
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestAliasesCannotMultiplyText(t *testing.T) {
	for copies, ok := range map[int]bool{30: true, 30_000: false} {
		source := "[&a " + strings.Repeat("x", 100_000) + strings.Repeat(", *a", copies) + "]"
		if err := Read("f", []byte(source), func(n Node) { n.JSON() }); (err == nil) != ok || !ok && !strings.Contains(err.Error(), "aliases add") {
			t.Errorf("%d copies: %v", copies, err)
		}
	}
}
