package cmdtable

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/yamlfile"
)

func read(source string) (t Table, err error) {
	err = yamlfile.Read("p.yaml", []byte(source), func(n yamlfile.Node) { t = Read(n) })
	return t, err
}

func TestJudge(t *testing.T) {
	table, err := read(`
Tool.exe other:
  valued: -c
  destroys: [down, wipe * --all|-a, back --to=0]
  keeps: down 1|2
  mirrors: sync --delete*
  previews: [--dry-run, plan]`)
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]Outcome{
		"":                            Unlisted,
		"DOWN":                        Destroys,
		"down 1":                      Keeps,
		"up down":                     Unlisted,
		"--env prod down":             Destroys,
		"--verbose down":              Destroys,
		"-c down":                     Unlisted,
		"-c plan down":                Destroys,
		"wipe x -fa":                  Destroys,
		"wipe -a":                     Unlisted,
		"back --to 0":                 Destroys,
		"back --to=01":                Unlisted,
		"sync a b --delete-after":     Mirrors,
		"sync a b --delete=false":     Unlisted,
		"down --dry-run":              Previews,
		"down --dry-run=false":        Destroys,
		"down --dry-run --no-dry-run": Destroys,
		"down -c --dry-run":           Destroys,
		"down -- --dry-run":           Destroys,
	} {
		if got, _ := table["tool"].Judge(strings.Fields(line)); got != want {
			t.Errorf("%q: got %d, want %d", line, got, want)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for source, want := range map[string]string{
		"a: {destroy: x}":       `p.yaml:1: unknown key "destroy"; the nearest valid key is "destroys"`,
		"a: {kind: clod}":       `"cloud"`,
		"a:":                    "entry is empty",
		"bin/a: {kind: plain}":  "not a program's name",
		"a, b: {kind: plain}":   "not a program's name",
		"a:\n destroys: x, y":   "has a comma",
		"a: {previews: –n}":     "long dash",
		"a: {destroys: a x}":    "program's name",
		"a: {valued: c}":        "not one flag",
		"a: {destroys: ' '}":    "pattern is empty",
		"a: {destroys: x | y}":  "not a word or a flag",
		"a: {destroys: x|--y}":  "not a word or a flag",
		"a: {destroys: {x: y}}": "needs a single value",
	} {
		if _, err := read(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
	}
}

func TestTheShippedTableLoads(t *testing.T) {
	if kind := Table(nil).Lookup("aws").Kind(); kind != Cloud {
		t.Errorf("aws is of kind %q", kind)
	}
}
