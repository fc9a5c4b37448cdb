package gitpush

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var none, oldID, newID = strings.Repeat("0", 40), strings.Repeat("a", 40), strings.Repeat("b", 40)

func commandLine(from, to, ref string) string { return packet(from + " " + to + " " + ref + "\n") }

func pushOf(body string) Request {
	return Request{
		Request: httptest.NewRequest(http.MethodPost, "https://git.example/acme/app.git/git-receive-pack", strings.NewReader(body)),
		Held:    func(r io.Reader) io.Reader { return r },
		Send:    func(*http.Request) (*http.Response, error) { return nil, errors.New("no server") },
	}
}

func passes(g *Guard, r Request) bool {
	p, err := g.Judge(r)
	return err == nil && p.Refused == ""
}

func TestWhatCountsAsAPush(t *testing.T) {
	for target, want := range map[string]bool{
		"/a.git/git-receive-pack": true, "/a/GIT-RECEIVE-PACK/": true, "/a%2Fgit-receive%2dpack;x": true, "/a?service=git-receive-pack": true,
		"/a application/x-git-receive-pack-request": true,
		"/a.git/git-upload-pack":                    false, "/api/files/git-receive-pack.txt": false,
	} {
		path, kind, _ := strings.Cut(target, " ")
		r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(flush))
		if r.Header.Set("Content-Type", cmp.Or(kind, "text/plain")); IsPush(r) != want {
			t.Errorf("%s: want %t", target, want)
		}
	}
}

func TestPushesThatDiscard(t *testing.T) {
	g := NewGuard(Config{})
	update := commandLine(none, newID, "refs/heads/main")
	for body, want := range map[string]bool{
		flush: true, // git's probe before a large push
		packet("shallow "+oldID) + update + flush + "PACK": true,
		commandLine(none, newID, "refs/tags/v1") + flush:   true,

		commandLine(oldID, newID, "refs/tags/v1") + flush:                          false,
		commandLine(oldID, newID, "refs//tags/v1") + flush:                         false,
		commandLine(oldID, newID, "refs/heads/*") + flush:                          false,
		update + commandLine(oldID, none, "refs/heads/old") + flush:                false,
		commandLine(none, none, "refs/heads/main") + flush:                         false,
		update + "0001" + commandLine(oldID, none, "refs/heads/old") + flush:       false,
		packet("push-cert\x00") + commandLine(oldID, none, "refs/heads/a") + flush: false,
		update: false,
		commandLine(oldID, newID, "refs/heads/main") + flush:                 false, // with no commit to go by
		strings.Repeat(packet("shallow "+oldID), maxCommandBytes/40) + flush: false,
	} {
		if passes(g, pushOf(body)) != want {
			t.Errorf("%.200q: want %t", body, want)
		}
	}
}

func TestOnlyTheServerSaysWhatARunMade(t *testing.T) {
	g := NewGuard(Config{})
	create := func(report string) {
		p, err := g.Judge(pushOf(packet(none+" "+newID+" refs/heads/a\x00 side-band-64k") + flush))
		if err != nil {
			t.Fatal(err)
		}
		p.Reported([]byte(report + flush))
	}
	deletes := func(at string) bool {
		return passes(g, pushOf(commandLine(at, none, "refs/heads/a")+flush))
	}
	if create(packet("\x02"+packet("ok refs/heads/a\n")) + packet("\x01"+packet("ng refs/heads/a it exists\n"))); deletes(newID) {
		t.Error("a creation that failed makes the branch the run's own")
	}
	if create(packet("\x01" + packet("ok refs/heads/a\n"))); !deletes(newID) || deletes(oldID) {
		t.Errorf("deleted as it was made: %t; after another's push: %t", deletes(newID), deletes(oldID))
	}
}

// A push that passes reaches the server whole, and none of its commands sets a ref to nothing.
func FuzzPush(f *testing.F) {
	f.Add(commandLine(oldID, newID, "refs/heads/main") + flush + "PACK\x00\x00\x00\x02\x00\x00\x00\x01\x10")
	f.Add(commandLine(none, newID, "refs/heads/main\x00 side-band-64k") + flush + "PACK")
	f.Add(packet("shallow "+oldID) + commandLine(oldID, none, "refs/heads/main") + flush)
	g := NewGuard(Config{})
	f.Fuzz(func(t *testing.T, body string) {
		r := pushOf(body)
		if !passes(g, r) {
			return
		}
		if sent, _ := io.ReadAll(r.Body); string(sent) != body {
			t.Errorf("%q is sent as %q", body, sent)
		}
		in := strings.NewReader(body)
		for line, _ := readPacket(in); line != ""; line, _ = readPacket(in) {
			if len(line) > 82 && line[40:82] == " "+none+" " {
				t.Errorf("%q passes", line)
			}
		}
	})
}
