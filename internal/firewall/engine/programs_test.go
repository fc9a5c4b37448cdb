package engine_test

import (
	"testing"

	"github.com/cordon/cordon"
)

func TestAPolicyExtendsTheTableOfPrograms(t *testing.T) {
	const source = `
programs:
  shipit: {destroys: [retire, release rollback --hard], keeps: preview delete, previews: --rehearse}
  wh: {kind: database}
  alembic: {keeps: downgrade}
  terraform: {kind: plain, previews: destroy}
  flyway9: {destroys: repair}
  git: {destroys: gc --prune=now}
`
	trusted, err := cordon.DefaultPolicy().Extend("cordon.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	untrusted, err := cordon.DefaultPolicy().Tighten(".cordon.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	if len(untrusted.Ignored()) != 1 {
		t.Errorf("ignored: %q", untrusted.Ignored())
	}
	for command, want := range map[string][3]bool{ // whether it asks: by default, trusted, untrusted
		"shipit retire web":              {false, true, true},
		"shipit release rollback --hard": {false, true, true},
		"shipit release rollback":        {false, false, false},
		"shipit retire web --rehearse":   {false, false, true},
		"shipit retire --help":           {false, false, false},
		"shipit preview delete pr-1":     {true, false, true},
		"wh 'DROP TABLE orders'":         {false, true, false},
		"alembic downgrade base":         {true, false, true},
		"terraform destroy":              {true, false, true},
		"flyway9 clean":                  {true, true, true},
		"git gc --prune=now":             {false, true, true},
	} {
		for i, p := range []*cordon.Policy{nil, trusted, untrusted} {
			d := play(t, newSession(t, cordon.Options{Policy: p}), prompt("Fix the failing test."), bash(command))
			if (d.Rule == "irreversible") != want[i] {
				t.Errorf("%s, policy %d: %s %s", command, i, d.Verdict, d.Reason)
			}
		}
	}
}
