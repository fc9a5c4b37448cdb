package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// A shorter secret may be an ordinary word, and masking it would corrupt
// replies. It is masked only together with its scheme or user name.
const (
	shortestSecret   = 8
	shortestPassword = 16
)

// mask overwrites secrets, in each encoding that a server may echo them in, with text of the same
// length, so that lengths and framing stay right. A nil mask hides nothing.
type mask struct {
	forms   []form
	longest int
	inForm  [256]bool // bytes that may be part of a secret
}

type form struct{ secret, replacement []byte }

// currentMask returns a function that gives the mask for every value that the
// credentials have had so far.
func currentMask(credentials []Credential) func() *mask {
	var mu sync.Mutex
	var m *mask
	return func() *mask {
		mu.Lock()
		defer mu.Unlock()
		m = m.withAll(credentials)
		return m
	}
}

func (m *mask) withAll(credentials []Credential) *mask {
	for _, c := range credentials {
		for _, secret := range c.Secrets() {
			if len(secret) >= shortestSecret && !m.hides(secret) {
				m = m.with(secret, c.Placeholder)
			}
		}
	}
	return m
}

func (m *mask) hides(secret string) bool {
	return m != nil && slices.ContainsFunc(m.forms, func(f form) bool { return string(f.secret) == secret })
}

func (m *mask) withLogin(user *url.Userinfo) *mask {
	m = m.withExactly(strings.TrimPrefix(basic(login(user)), "Basic "), "")
	password, _ := user.Password()
	for _, part := range []string{user.Username(), password} {
		// With no password, the user name is the token.
		if len(part) >= shortestPassword && (part == password || password == "") {
			m = m.with(part, "")
		}
	}
	return m
}

// with returns a mask that also hides secret: with replacement if that has the same length, or else with stars.
func (m *mask) with(secret, replacement string) *mask {
	quoted, _ := json.Marshal(secret)
	inJSON := string(quoted[1 : len(quoted)-1])
	m = m.withExactly(secret, replacement)
	spellings := []string{url.QueryEscape(secret), url.PathEscape(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`), hex.EncodeToString([]byte(secret))}
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// Keep the characters that do not depend on what surrounds the secret.
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			spellings = append(spellings, encoded[(offset*8+5)/6:(offset+len(secret))*8/6])
		}
	}
	for _, spelling := range spellings {
		m = m.withExactly(spelling, "")
	}
	return m
}

func (m *mask) withExactly(secret, replacement string) *mask {
	if m.hides(secret) {
		return m
	}
	var next mask
	if m != nil {
		next = *m
	}
	if len(replacement) != len(secret) {
		replacement = strings.Repeat("*", len(secret))
	}
	next.forms = append(slices.Clip(next.forms), form{[]byte(secret), []byte(replacement)})
	// Longest first: one secret may contain another.
	slices.SortStableFunc(next.forms, func(a, b form) int { return len(b.secret) - len(a.secret) })
	next.longest = len(next.forms[0].secret)
	for _, c := range []byte(secret + alphanumerics + `-_.+/=%\`) {
		next.inForm[c] = true
	}
	return &next
}

func (m *mask) overwrite(data []byte) {
	for _, f := range m.forms {
		for rest := data; ; {
			at := bytes.Index(rest, f.secret)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], f.replacement):]
		}
	}
}

func (m *mask) text(s string) string {
	if m == nil {
		return s
	}
	data := []byte(s)
	m.overwrite(data)
	return string(data)
}

func (m *mask) header(h http.Header) http.Header {
	if m == nil {
		return h
	}
	for name, values := range h {
		for i, value := range values {
			values[i] = m.text(value)
		}
		lower := bytes.ToLower([]byte(name))
		if slices.ContainsFunc(m.forms, func(f form) bool {
			return len(f.secret) <= len(lower) && bytes.Contains(lower, bytes.ToLower(f.secret))
		}) {
			delete(h, name)
		}
	}
	return h
}

// copy masks a stream. It holds back only an unfinished word, so a line or an event goes out at once.
// It does so whether or not the word begins like a secret, or the client could guess the secret a
// letter at a time from the delay.
func (m *mask) copy(to io.Writer, from io.Reader) error {
	if m == nil {
		_, err := io.Copy(to, from)
		return err
	}
	buffer := make([]byte, 32<<10+m.longest)
	for held := 0; ; {
		n, err := from.Read(buffer[held:])
		data := buffer[:held+n]
		m.overwrite(data)
		ready := len(data)
		for err != io.EOF && ready > 0 && len(data)-ready < m.longest-1 && m.inForm[data[ready-1]] {
			ready--
		}
		if ready > 0 {
			if _, err := to.Write(data[:ready]); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		held = copy(buffer, data[ready:])
	}
}
