package span

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestClassesAgreeWithLoops(t *testing.T) { rapid.Check(t, classesAgreeWithLoops) }

func FuzzClassesAgreeWithLoops(f *testing.F) {
	f.Add(bytes.Repeat([]byte("runs of bytes"), 200))
	f.Fuzz(rapid.MakeFuzz(classesAgreeWithLoops))
}

func classesAgreeWithLoops(t *rapid.T) {
	alphabet := rapid.SliceOfN(rapid.Byte(), 1, 6).Draw(t, "alphabet")
	var tests []func(byte) bool
	for range mostClasses {
		members := rapid.SliceOf(rapid.SampledFrom(alphabet)).Draw(t, "members")
		tests = append(tests, func(c byte) bool { return slices.Contains(members, c) })
	}
	var text string
	for _, c := range rapid.SliceOfN(rapid.SampledFrom(append(alphabet, 0, 0x80, 0xFF)), 0, 30).Draw(t, "text") {
		text += string(bytes.Repeat([]byte{c}, rapid.IntRange(1, 20).Draw(t, "repeats")))
	}
	classes, at := NewClasses(tests...), rapid.IntRange(0, len(text)).Draw(t, "at")

	block := text[at:min(len(text), at+Block)]
	var want, got, portable [mostClasses]uint64
	for i, c := range []byte(block) {
		for class, in := range tests {
			if in(c) {
				want[class] |= 1 << i
			}
		}
	}
	got[0], got[1], got[2], got[3] = classes.Masks(text, at)
	portable[0], portable[1], portable[2], portable[3] = classes.portableMasks(block)
	if got != want || portable != want {
		t.Fatalf("masks are %x, and portably %x; want %x", got, portable, want)
	}

	n, run := rapid.IntRange(1, Block).Draw(t, "n"), at
	for run < len(text) && Skip(text, run, tests[0]) < run+n {
		run++
	}
	if got := classes.NextRun(text, at, n); got != run {
		t.Fatalf("the next run is at %d, want %d", got, run)
	}
}
