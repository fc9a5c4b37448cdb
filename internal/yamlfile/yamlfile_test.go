package yamlfile

import (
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
