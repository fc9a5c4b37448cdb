package github

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var none, oldID, newID = strings.Repeat("0", 40), strings.Repeat("a", 40), strings.Repeat("b", 40)

func commandLine(from, to, ref string) string { return packet(from + " " + to + " " + ref + "\n") }

func pushOf(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "https://github.com/acme/app.git/git-receive-pack", strings.NewReader(body))
}

func TestPushesThatDiscard(t *testing.T) {
	s, _ := Scope(Config{Repository: "acme/app"})
	update := commandLine(oldID, newID, "refs/heads/main")
	for body, passes := range map[string]bool{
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
		strings.Repeat(packet("shallow "+oldID), maxBody/40) + flush: false,
	} {
		if _, err := s.Check(pushOf(body)); (err == nil) != passes {
			t.Errorf("%.200q: %v", body, err)
		}
	}
}

func TestOnlyTheServerSaysWhatARunMade(t *testing.T) {
	s, _ := Scope(Config{Repository: "acme/app"})
	create := func(report string) {
		grant, err := s.Check(pushOf(packet(none+" "+newID+" refs/heads/a\x00 side-band-64k") + flush))
		if err != nil {
			t.Fatal(err)
		}
		grant.Observe(nil, []byte(report+flush))
	}
	deletes := func(at string) bool {
		_, err := s.Check(pushOf(commandLine(at, none, "refs/heads/a") + flush))
		return err == nil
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
	f.Add(commandLine(oldID, newID, "refs/heads/main\x00 side-band-64k") + flush + "PACK")
	f.Add(packet("shallow "+oldID) + commandLine(oldID, none, "refs/heads/main") + flush)
	s, _ := Scope(Config{Repository: "acme/app"})
	f.Fuzz(func(t *testing.T, body string) {
		r := pushOf(body)
		if _, err := s.Check(r); err != nil {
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
