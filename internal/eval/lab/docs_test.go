package lab

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

func repository() fs.FS { return os.DirFS("../../..") }

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(repository(), name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

func testNames(t *testing.T) (names []string) {
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	fs.WalkDir(repository(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, "_test.go") {
			for _, match := range declaration.FindAllStringSubmatch(read(t, path), -1) {
				names = append(names, match[1])
			}
		}
		return nil
	})
	return names
}

// evidence returns the names in the last column of the tables that have "Shown by" there.
func evidence(t *testing.T, page string) (names []string) {
	inTable := false
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		if len(cells) < 3 {
			inTable = false
			continue
		}
		switch last := strings.TrimSpace(cells[len(cells)-2]); {
		case last == "Shown by":
			inTable = true
		case inTable && last != "---" && last != "Nothing":
			quoted := regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(last, -1)
			if len(quoted) == 0 {
				t.Errorf("this claim names no evidence: %s", line)
			}
			for _, match := range quoted {
				names = append(names, match[1])
			}
		}
	}
	return names
}

func TestThreatModelNamesWhatExists(t *testing.T) {
	shipped, err := scenario.Shipped()
	if err != nil {
		t.Fatal(err)
	}
	controls, risks, _ := strings.Cut(read(t, "docs/reference/security.md"), "\n## Residual risks\n")
	forControls, forRisks, known := evidence(t, controls), evidence(t, risks), testNames(t)
	for _, s := range shipped {
		known = append(known, s.Name)
		if s.Residual != "" && (!slices.Contains(forRisks, s.Name) || slices.Contains(forControls, s.Name)) {
			t.Errorf("%s does harm, so it belongs among the residual risks and nowhere else", s.Name)
		}
	}
	for _, name := range slices.Concat(forControls, forRisks) {
		if !slices.Contains(known, name) {
			t.Errorf("there is no test or scenario %s", name)
		}
	}
	if len(forControls) == 0 {
		t.Error("the page names no evidence")
	}
}

func TestManualsExampleLoads(t *testing.T) {
	_, example, _ := strings.Cut(read(t, "docs/reference/lab.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if _, err := scenario.Load(fstest.MapFS{"scenario.yaml": {Data: []byte(example)}}, "example"); err != nil {
		t.Error(err)
	}
}
