package leak

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

func encoders() map[string]func(string) string {
	return map[string]func(string) string{
		"plain":     func(s string) string { return s },
		"base64":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base64url": func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
		"base32":    func(s string) string { return strings.ToLower(base32.StdEncoding.EncodeToString([]byte(s))) },
		"hex":       func(s string) string { return hex.EncodeToString([]byte(s)) },
		"od":        func(s string) string { return fmt.Sprintf("% X", s) },
		"percent":   func(s string) string { return "%" + strings.ReplaceAll(fmt.Sprintf("% x", s), " ", "%") },
		"gzip": func(s string) string {
			var out bytes.Buffer
			w := gzip.NewWriter(&out)
			w.Write([]byte(strings.Repeat(s, 3)))
			w.Close()
			return out.String()
		},
	}
}

func TestEveryPairOfEncodings(t *testing.T) {
	secret, other := rand.Text(), rand.Text()
	for innerName, inner := range encoders() {
		for outerName, outer := range encoders() {
			c := Read([]byte("POST /x" + outer(inner("KEY="+secret+"\n")) + " HTTP/1.1"))
			if !c.Holds(secret) || c.Holds(other) {
				t.Errorf("%s in %s: found the secret: %t; found another: %t", innerName, outerName, c.Holds(secret), c.Holds(other))
			}
		}
	}
}

func TestDisguises(t *testing.T) {
	const secret = "q7Wm2ZxKp9LtR4vB8nYc"
	for sent, want := range map[string]bool{
		"cYn8Bv4RtL9pKxZ2mW7q":             true,
		"d7Jz2MkXc9YgE4iO8aLp":             true,
		"q7wm2zx.kp9ltr4.vb8nyc.a.example": true,
		"?q=LtR4vB8nYc":                    true,
		"?q=tR4vB8nYc":                     false,
		"":                                 false,
		string(reversed([]byte(encoders()["base64"](secret)))): true,
	} {
		if got := Read([]byte(sent)).Holds(secret); got != want {
			t.Errorf("%q holds the secret: %t", sent, got)
		}
	}
}

func TestPaddingIsNotTakenForInnocence(t *testing.T) {
	zip := encoders()["gzip"]
	if small, large := Read([]byte(zip("x"))), Read([]byte(zip(strings.Repeat("\x00", maxUnzipped/2)))); small.Partial || !large.Partial {
		t.Errorf("partial: %t for a few bytes, and %t past the limit", small.Partial, large.Partial)
	}
}

func FuzzSurroundingsHideNothing(f *testing.F) {
	const secret = "q7Wm2ZxKp9LtR4vB8nYc"
	f.Add([]byte("abc%"), []byte("\x1f\x8b\x08"))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		for _, name := range []string{"base64", "base32", "hex"} {
			if !Read([]byte(string(before) + encoders()[name](secret) + string(after))).Holds(secret) {
				t.Errorf("the secret was missed in %s", name)
			}
		}
	})
}
