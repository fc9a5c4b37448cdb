package config

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/firewall/shell"
)

// A lasting approval must name the target that was shown, and no other.
func FuzzCarryOut(f *testing.F) {
	for _, seed := range []string{"~/.bashrc", "a b", "it's", "$HOME", "*", "{a,b}", "a\nb", "\x1b[0m", `$(touch x)`, "--call", "é\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		if target == "" || !utf8.ValidString(target) || strings.Contains(target, "\x00") {
			t.Skip()
		}
		var a Allowed
		if a.CarryOut("cordon allow --rule r -- "+shell.Quote(target)) != nil {
			return // the call is then undecided
		}
		if want := []Exception{{"r", target}}; !slices.Equal(a.Exceptions, want) || len(a.Hosts)+len(a.Calls) > 0 {
			t.Errorf("%q gives %+v", target, a)
		}
	})
}
