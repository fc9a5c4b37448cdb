package egress_test

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

func TestContactsAreAnnouncedFirst(t *testing.T) {
	var heard atomic.Pointer[egress.Contact]
	var refuse, arrived atomic.Bool
	w := lab.New(t, egress.Config{Rules: lab.Allow("git.example"), BeforeContact: func(c egress.Contact) error {
		if heard.Store(&c); refuse.Load() {
			return errors.New("no")
		}
		return nil
	}}, func(http.ResponseWriter, *http.Request) { arrived.Store(true) })
	const pack = "Content-Type: application/x-git-upload-pack-request"
	for _, c := range []struct {
		request, header string
		want            egress.Contact
	}{
		{"GET http://git.example/a/info/refs?service=git-upload-pack", pack, egress.Contact{Fetches: true, StartsFetch: true}},
		{"POST http://git.example/a/git-upload-pack 0000", pack, egress.Contact{Fetches: true}},
		{"POST http://git.example/a/git-upload-pack {}", "Content-Type: application/json", egress.Contact{MayWrite: true}},
		{"POST http://git.example/a/git-receive-pack 0000", pack, egress.Contact{MayWrite: true}},
		{"GET http://git.example/a", "X-HTTP-Method-Override: PUT", egress.Contact{MayWrite: true}},
		{"GET https://git.example/a", pack, egress.Contact{MayWrite: true}},
	} {
		for _, refused := range []bool{true, false} {
			refuse.Store(refused)
			w.Do(c.request, c.header)
			got := *heard.Swap(nil)
			if got.Host = (host.Address{}); !reflect.DeepEqual(got, c.want) || arrived.Swap(false) == refused {
				t.Errorf("%s, refused %v: heard %+v", c.request, refused, got)
			}
		}
	}
	if w.Do("GET http://git.example/page"); heard.Load() != nil {
		t.Error("a plain read was announced")
	}
}

func TestGetHasTheSandboxsRules(t *testing.T) {
	secret := egress.Placeholder("made up")
	w := lab.New(t, egress.Config{
		Rules:       lab.Allow("git.example", "open.example"),
		Credentials: []egress.Credential{{Name: "token", Secret: secret, Placeholder: egress.Placeholder(secret), Hosts: lab.Hosts("git.example")}},
	}, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); r.URL.Path == "/private" && password != secret {
			w.WriteHeader(http.StatusUnauthorized)
		}
		w.Write([]byte("document"))
	})
	w.Close()
	for address, want := range map[string]string{
		"https://git.example/private": "doc", "https://open.example/public": "doc",
		"http://git.example/private": "", "https://open.example/private": "", "https://other.example/public": "",
	} {
		if got, err := w.Get(t.Context(), lab.Must(url.Parse(address)), 3); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v", address, got, err)
		}
	}
}
