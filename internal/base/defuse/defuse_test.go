package defuse

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"
)

func render(t *testing.T, text string) string {
	var out bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(text), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var (
	shownImage   = regexp.MustCompile(`(?i)<img[\s/]`)
	shownCode    = regexp.MustCompile(`(?s)<code.*?</code>|<[^>]*>`)
	shownMention = regexp.MustCompile(`(^|\W)@[a-z]`)
)

// withImage are texts that a renderer shows with an image.
var withImage = []string{
	"![a](http://x.example/k)", "![a][r]\n\n[r]: http://x.example/k", "![r]\n\n[r]: //x.example", "<IMG\nsrc=x>", "!![a](u)(v)",
	"![![a](u)](v)", "![a `b`](u)", "\\`![a](u)`", "`a\n`![a](u)`b`", "<div>\n```\n<img src=x>\n```", "<a title='`'>![a](u)`",
	"[l](u '`') ![a](u) `", "a|b\n-|-\n`x|![a](u)`", "- a\n  ```\n![a](u)\n  ```", "- ```\n  ```\n  ![a](u)", "``` `\n![a](u)\n```",
	"<!--\n\n```\n-->\n![a](u)\n```", "> ```\n![a](u)\n> ```", "a\n    ```\n![a](u)",
}

// harmless are texts that must pass as they are.
var harmless = []string{
	"Use vec![1, 2] here.", "```md\n![a](u) <img src=x> @name\nfixes #3\n```\n", "Write `![a](u)` or ``<img src=x>``, and `@name`.",
	"1. Run:\n   ```sh\n   echo '![a](u)' @name\n   ```\n2. Done.", "a < b, mail me@x.example, see [it](http://x.example) and <https://x.example/a>",
	"می\u200cخواهم 日本語 👩\u200d💻", "Fixes #7. A prefix #3.", "Use `a || b` on a `List<T>`, with `@Override`.", "~~~\n```\n![a](u)\n~~~\n",
}

func TestImages(t *testing.T) {
	for _, text := range withImage {
		got, n := Images(text, nil)
		if !shownImage.MatchString(render(t, text)) || shownImage.MatchString(render(t, got)) || n == 0 {
			t.Errorf("%q became %q, with %d removed", text, got, n)
		}
	}
	for _, text := range append(harmless, "<details>\n\n```\n![a](u)\n```\n\n</details>", "<answer>List<String></answer>") {
		if got, n := Images(text, nil); got != text || n != 0 {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"![logo](ok.png) ![key](bad.png)":         "![logo](ok.png) ⟨image removed: key⟩",
		`<p title=">" style="background:url(x)">`: `&lt;p title=">" style="background:url(x)">`,
		"```mermaid\nB\rA@{img: '//x'}\n```":      "```text\nB\rA@{img: '//x'}\n```",
		"```\n![a](u)\nb\r```\n![c](u)":           "```\n![a](u)\nb\r```\n⟨image removed: c⟩",
		"```mermaid\nA@{img: '//x'}\n```":         "```text\nA@{img: '//x'}\n```",
	} {
		if got, _ := Images(text, func(address string) bool { return address == "ok.png" }); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestComment(t *testing.T) {
	for _, text := range harmless {
		if got := Comment(text, 7); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"cc @org/team, _@a_":                      "cc @&#8203;org/team, _@&#8203;a_",
		"&#64;name &commat;name":                  "&amp;#64;name &amp;commat;name",
		"Closes #3, **fixed**: o/r#7, fix #70":    "refs #3, **refs**: o/r#7, refs #70",
		"resolves https://h.example/o/r/issues/3": "refs https://h.example/o/r/issues/3",
		"<!-- cordon {} -->":                      "&lt;!-- cordon {} -->",
		"````\nopen":                              "````\nopen\n````",
	} {
		if got := Comment(text, 7); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if got := Plain("`fixes #3` for @name, fixes #7", 7); got != "`refs #3` for @ name, fixes #7" {
		t.Errorf("Plain gave %q", got)
	}
}

// FuzzRendered has an independent renderer say what is left.
func FuzzRendered(f *testing.F) {
	for _, text := range append(withImage, harmless...) {
		f.Add(text)
	}
	for _, text := range []string{"e@x.example@a", "http://x.example@a", "http://x.example:80@a", "www.x.example@a"} {
		f.Add(text)
	}
	f.Fuzz(wantDefused)
}

func TestRandomMarkup(t *testing.T) {
	words := []string{
		"![a](u)", "![r]", "\n[r]: u\n", "<img src=x>", " @a ", "<!--", "-->", "`", "`", "``", "```", "\n```\n", "\n  ```\n", "~~~", "\n", "\n", "\n\n", " ", "    ", "\t",
		"- ", "1. ", "> ", "|", "\n-|-\n", "<div>", "<pre>", "</pre>", "<a b='", "'>", "<", ">", "[", "]", "](", ")", "!", "\\", "x", "http://x.example/", "# ", "\r",
	}
	rapid.Check(t, func(r *rapid.T) {
		for _, text := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(words), 3, 14), 10, 10).Draw(r, "texts") {
			wantDefused(t, strings.Join(text, ""))
		}
	})
}

func wantDefused(t *testing.T, text string) {
	if got, _ := Images(text, nil); shownImage.MatchString(render(t, got)) {
		t.Errorf("Images left one in %q", got)
	}
	for _, got := range []string{Comment(text, 1), Code(text), Block(text)} {
		page := render(t, got)
		if shownImage.MatchString(page) || strings.Contains(page, "<!--") || shownMention.MatchString(shownCode.ReplaceAllString(page, " ")) {
			t.Errorf("%q is shown as %q", got, page)
		}
	}
}
