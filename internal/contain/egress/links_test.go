package egress

import (
	"html"
	"net/url"
	"path"
	"strings"
	"testing"
)

// FuzzPythonFiles checks that an index page allows only files of the project
// that was asked for, and that the text of a link allows none.
func FuzzPythonFiles(f *testing.F) {
	f.Add(`<a href="https://files.example/p/lib-1.0.whl#sha256=0">x</a><A rel=homepage HREF=/lib.zip>`)
	f.Add(`{"files":[{"url":"../lib-1.tar.gz"},{"url":"//b.example/other.whl"}]}`)
	page := &url.URL{Scheme: "https", Host: "index.example", Path: "/simple/lib/"}
	f.Fuzz(func(t *testing.T, body string) {
		for _, file := range pythonFiles(page, "lib", []byte(body)) {
			if name := strings.NewReplacer("-", "", "_", "", ".", "").Replace(path.Base(file.Path)); !strings.HasPrefix(strings.ToLower(name), "lib") {
				t.Errorf("allowed %s", file)
			}
		}
		if files := pythonFiles(page, "lib", []byte(`<a href="/lib-1.whl">`+html.EscapeString(body)+"</a>")); len(files) != 1 {
			t.Errorf("allowed %v", files)
		}
	})
}
