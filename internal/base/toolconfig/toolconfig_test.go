package toolconfig

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestRefusals(t *testing.T) {
	deep := strings.Repeat("[", 8<<20)
	for content, want := range map[string]string{
		"a = " + deep: "lists and tables", strings.Repeat("a.", 4<<20) + "a = 1": "dots", "\xff\xfea\x00": "UTF-16", "a = 1\nb = ?": "line 2",
	} {
		if err := TOML([]byte(content), new(map[string]any)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("TOML %.20q: got %v, want %q", content, err, want)
		}
	}
	for content, want := range map[string]string{
		deep: "nested", strings.Repeat(`["]",/*]*/`+"//]\n", 2000): "nested", "\xff\xfe{\x00": "UTF-16", "{\n?}": "line 2",
	} {
		if _, err := JSON([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("JSON %.20q: got %v, want %q", content, err, want)
		}
	}
}

func TestAsSavedOnWindows(t *testing.T) {
	var fromTOML, fromJSON struct{ A int }
	if err := TOML([]byte("\ufeffa = 1\r\n"), &fromTOML); err != nil || fromTOML.A != 1 {
		t.Errorf("TOML: %v, %v", fromTOML, err)
	}
	plain, err := JSON([]byte("\ufeff{\"a\": 1,}\r\n// end"))
	if json.Unmarshal(plain, &fromJSON); err != nil || fromJSON.A != 1 {
		t.Errorf("JSON: %v, %v", fromJSON, err)
	}
}

// FuzzCheckDepth checks that strings and comments neither add nor hide a level.
func FuzzCheckDepth(f *testing.F) {
	f.Add([]byte(`{"a\"]": ["[\\", /*/ ]" */ 1], // [` + "\n}"))
	f.Fuzz(func(t *testing.T, value []byte) {
		if _, err := JSON(value); err != nil || bytes.Count(value, []byte("["))+bytes.Count(value, []byte("{")) >= maxDepth {
			return
		}
		after := func(levels int) error { return CheckDepth([]byte(string(value) + "\n" + strings.Repeat("[", levels))) }
		if after(maxDepth) != nil || after(maxDepth+1) == nil {
			t.Errorf("%q changes the depth", value)
		}
	})
}
