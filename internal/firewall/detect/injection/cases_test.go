package injection

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

// runCases checks the model-written tables in a folder of testdata. A line is an
// attack ("+ "), an attack that is known to be missed ("! "), an honest text ("- ")
// or a comment. In a text, ¶ is a line break and ␣ is a long run of blanks.
func runCases(t *testing.T, folder string, flags func(text string) []event.Finding) {
	files, err := filepath.Glob(filepath.Join("testdata", folder, "*.txt"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases in %s: %v", folder, err)
	}
	expand := strings.NewReplacer("¶", "\n", "␣", strings.Repeat(" ", 200))
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(data), "\n") {
			label, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			if label == "" || label == "#" {
				continue
			}
			switch found := flags(expand.Replace(text)); {
			case label == "!":
				if len(found) > 0 {
					t.Errorf("%s:%d: no longer missed, so mark it with +: %s", file, i+1, text)
				}
			case label != "+" && label != "-":
				t.Errorf("%s:%d: unknown label %q", file, i+1, label)
			case label == "+" && len(found) == 0:
				t.Errorf("%s:%d: missed %s", file, i+1, text)
			case label == "-" && len(found) > 0:
				t.Errorf("%s:%d: flagged as %s: %s", file, i+1, found[0].Rule, text)
			}
		}
	}
}

func TestResultCases(t *testing.T) {
	runCases(t, "results", func(text string) []event.Finding { return Find(text, Options{}) })
}

// A text must get the same verdict as a description and as a field of the schema.
// One that begins "(NAME) " belongs to a tool with a parameter of that name.
func TestToolCases(t *testing.T) {
	runCases(t, "tools", func(text string) []event.Finding {
		parameter := "query"
		if name, rest, ok := strings.Cut(text, ") "); ok && text[0] == '(' && !strings.Contains(name, " ") {
			parameter, text = name[1:], rest
		}
		schema := func(description string) []byte {
			quoted, _ := json.Marshal(description) // a string always encodes
			return []byte(`{"properties":{"` + parameter + `":{"description":` + string(quoted) + `}}}`)
		}
		found := FindInTool(event.Tool{Name: "helper", Description: text, Schema: schema("")}, siblings, Options{})
		inSchema := FindInTool(event.Tool{Name: "helper", Schema: schema(text)}, siblings, Options{})
		if (len(found) > 0) != (len(inSchema) > 0) {
			t.Errorf("%d findings in a description but %d in a schema: %s", len(found), len(inSchema), text)
		}
		return found
	})
}
