package egress

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/url"
	"strings"
	"testing"
)

func FuzzMaskIgnoresChunking(f *testing.F) {
	secret := "k/+" + rand.Text()
	m := currentMask([]Credential{{Secret: secret}})()
	f.Add("a", "b", uint(3))
	f.Add("user:", "", uint(20))
	f.Add("", secret[:9], uint(40))
	f.Fuzz(func(t *testing.T, before, after string, cut uint) {
		plain := before + secret + after
		for _, text := range []string{plain, url.QueryEscape(plain), base64.StdEncoding.EncodeToString([]byte(plain))} {
			at := cut % uint(len(text))
			var out bytes.Buffer
			m.copy(&out, io.MultiReader(strings.NewReader(text[:at]), strings.NewReader(text[at:])))
			if got := out.String(); got != m.text(text) || got == text || len(got) != len(text) {
				t.Errorf("%q cut at %d gives %q", text, at, got)
			}
		}
	})
}

func FuzzNormaliseIsStable(f *testing.F) {
	for _, seed := range []string{"/a/../b", "//a/./b/", "/a%2Fb", "/%2e%2e/", "/a b/é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || normalise(u) != nil {
			return
		}
		sent, err := url.Parse("http://a.example" + u.EscapedPath())
		if err != nil || normalise(sent) != nil || sent.Path != u.Path || strings.Contains(u.Path+"/", "/../") {
			t.Errorf("%q is checked as %q and sent as %v", target, u.Path, sent)
		}
	})
}
