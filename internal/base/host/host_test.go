package host

import (
	"strings"
	"testing"
)

func TestURLAddress(t *testing.T) {
	for url, want := range map[string]string{
		"HTTPS://Example.COM./a":              "example.com:443",
		"example.com/a@b.example":             "example.com",
		"http://good.example@bad.example:81/": "bad.example:81",
		"http://bad.example#@good.example":    "bad.example:80",
		"http://bad.example?@good.example":    "bad.example:80",
		"http://%62ad.example":                "bad.example:80",
		"https://bücher.example":              "xn--bcher-kva.example:443",
		"http://127.1":                        "127.0.0.1:80",
		"http://0x7f000001":                   "127.0.0.1:80",
		"http://0177.0.0.1":                   "127.0.0.1:80",
		"http://[::ffff:10.0.0.1]:8":          "10.0.0.1:8",
		"ssh://git@[::1]/r":                   "[::1]:22",
		`http://good.example\@bad.example`:    "",
		"http://good.example\x00.bad.example": "",
		"http://a..example":                   "",
		"http://a.example:99999":              "",
		"http://":                             "",
	} {
		if a, err := SplitURL(url).Address(); (err != nil) != (want == "") || err == nil && a.String() != want {
			t.Errorf("%q: got %v, %v; want %q", url, a, err, want)
		}
	}
}

func TestKindsOfHost(t *testing.T) {
	for name, want := range map[string][2]bool{
		"localhost": {true, true}, "::1": {true, true}, "127.9.9.9": {true, true}, "app.localhost": {true, false},
		"localhost.example": {}, "127.0.0.1.example": {}, "203.0.113.9": {},
		"10.0.0.1": {false, true}, "169.254.169.254": {false, true}, "100.64.0.1": {false, true}, "db": {false, true},
	} {
		if got := [2]bool{IsLoopback(name), IsInternal(name)}; got != want {
			t.Errorf("%s: loopback and internal are %v, want %v", name, got, want)
		}
	}
}

func TestList(t *testing.T) {
	list, err := ParseList([]string{"https://A.example/", "*.b.example", "c.example:5432"})
	if err != nil {
		t.Fatal(err)
	}
	for a, want := range map[Address]bool{
		{"a.example", 80}: true, {"x.a.example", 443}: false, {"a.example.bad.example", 443}: false,
		{"x.y.b.example", 0}: true, {"b.example", 443}: false, {"xb.example", 443}: false,
		{"c.example", 5432}: true, {"c.example", 443}: false, {"c.example", 0}: false, {}: false,
	} {
		if list.Match(a) != want || List(nil).Match(a) {
			t.Errorf("%v: want %v, and no match in an empty list", a, want)
		}
	}
	for _, bad := range []string{"", "*", "a*.example", "a.example/org", "user@a.example", "a.example:0", "a b", "“a.example”", "!‘a.example’"} {
		if p, err := ParsePattern(bad); err == nil {
			t.Errorf("%q is read as %v", bad, p)
		}
	}
}

func TestTheAdviceOnAURLIsAValidPattern(t *testing.T) {
	for text, want := range map[string]string{
		"git@a.example:org/b.git": "a.example", "https://a.example:8443/org": "a.example:8443", "https://*.a.example:8443/org": "*.a.example:8443",
	} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), `write "`+want+`"`) {
			t.Errorf("%s: got %v, want the advice %s", text, err, want)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for _, seed := range []string{"A.example.", "0x7f.1", "[::1]", "ｅxample。com"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if once, err := Canonical(name); err == nil {
			if twice, err := Canonical(once); err != nil || twice != once {
				t.Errorf("%q is %q, and then %q, %v", name, once, twice, err)
			}
		}
	})
}
