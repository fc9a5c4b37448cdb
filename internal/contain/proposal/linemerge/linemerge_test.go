package linemerge

import (
	"strings"
	"testing"
)

func text(words string) []byte {
	return []byte(strings.NewReplacer(" ", "\n", "_", " ").Replace(words + " "))
}

func TestIsMerge(t *testing.T) {
	a, b := text("1 a 3 4 5 x 7"), text("1 2 3 b b 4 5 y 7 8")
	for merged, want := range map[string]bool{
		"1 a 3 4 5 x 7": true, "1 a 3 b b 4 5 x 7 8": true, "1 2 3 4 5 y 7": true,
		"1 a 3 b b 4 5 <<<<<<<_HEAD x ======= y >>>>>>>_main 7 8":                true,
		"1 a 3 b b 4 5 <<<<<<<_HEAD x |||||||_base 6 ======= y >>>>>>>_main 7 8": true,
		"1 a 3 b 4 5 x 7": false, "1 a 2 3 4 5 x 7": false, "1 a 3 5 x 7": false, "1 a 3 4 5 new 7": false, "1 a 3 4 5 x 7 7": false,
		"1 a 3 4 5 <<<<<<<_HEAD x ======= new >>>>>>>_main 7": false, "1 a 3 4 5 <<<<<<<_HEAD x 7": false,
	} {
		if IsMerge(text(merged), a, b) != want {
			t.Errorf("%s: want %v", merged, want)
		}
	}
}

func TestPlainConflictsHoldOnlyTheSides(t *testing.T) {
	c, ok := ParseConflicts(text("1 <<<<<<<_$(x) a |||||||_b other =======_\"; b >>>>>>>_1a2b_(any_subject)\r 2"))
	if want := text("1 <<<<<<< a ======= b >>>>>>>_1a2b\r 2"); !ok || string(c.Plain) != string(want) {
		t.Errorf("%q, %v", c.Plain, ok)
	}
	if _, ok := ParseConflicts(text("Title ======= text")); ok {
		t.Error("a heading is taken for a conflict")
	}
}
