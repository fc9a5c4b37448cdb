package safefile

import (
	"path/filepath"
	"testing"
)

func TestWithin(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"/a", "/a"}: true, {"/a/b", "/a"}: true, {"/a/b", "/a/"}: true, {"/a", "/"}: true,
		{"/ab", "/a"}: false, {"/a", "/a/b"}: false, {"/a/../b", "/a"}: false, {"/a", ""}: false,
	} {
		if Within(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestResolveIgnoresAFinalSlash(t *testing.T) {
	dir := t.TempDir()
	if got, want := Resolve(dir+string(filepath.Separator)), Resolve(dir); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
