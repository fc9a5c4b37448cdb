package egress_test

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

// plainGateway passes each request on, and its reply's body back.
type plainGateway struct{}

func (plainGateway) Admits(r *http.Request) bool { return r.URL.Path == "/v1/messages" }

func (plainGateway) Handles(r *http.Request) bool { return r.URL.Path == "/v1/messages" }

func (plainGateway) Relay(w http.ResponseWriter, r *http.Request, upstream http.RoundTripper) {
	response := lab.Must(upstream.RoundTrip(r))
	defer response.Body.Close()
	io.Copy(w, response.Body)
}

// A local model takes any key, and one so short is not masked.
func TestGatewayWithADummyKey(t *testing.T) {
	key := egress.Credential{Secret: "ollama", Placeholder: "issued", Hosts: lab.Hosts("api.example"), Model: true}
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}, Gateway: plainGateway{}}, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, "served by "+r.Header.Get("X-Api-Key"))
	})
	if got := w.Passes("POST https://api.example/v1/messages {}", "X-Api-Key: issued"); got != "served by ollama" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyARuleForTheRequestOpensMoreOfTheModelsHost(t *testing.T) {
	var rules atomic.Value
	var narrowed atomic.Bool
	key := credential("a.example")
	w := lab.New(t, egress.Config{
		Credentials: []egress.Credential{key}, Gateway: plainGateway{},
		Rules:    func() ([]egress.Rule, error) { return rules.Load().(func() ([]egress.Rule, error))() },
		Narrowed: func(host.Address) bool { return narrowed.Load() },
	}, echo)
	const upload = "POST https://a.example/v1/files data"
	hasCredential := "X-Api-Key: " + key.Placeholder

	rules.Store(lab.Allow("a.example"))
	contains(t, w.Refuses(egress.RuleProviderPath, upload, hasCredential), "with: cordon allow --request POST a.example/v1/files\n")
	for _, path := range []string{"/v1/*", "/v1/a;reboot", "/v1/a%2Fb"} {
		lacks(t, w.Refuses(egress.RuleProviderPath, "POST https://a.example"+path, hasCredential), "cordon allow")
	}
	rules.Store(limited([]string{"POST"}, "/v1/files"))
	w.Passes(upload, hasCredential)
	w.Refuses(egress.RuleProviderPath, "POST https://a.example/v1/batches", hasCredential)
	narrowed.Store(true)
	contains(t, w.Refuses(egress.RuleNarrowed, upload, hasCredential), "cordon allow --send a.example")
	w.Passes("POST https://a.example/v1/messages {}", hasCredential)
}

// With a login, another path could issue a key that nobody brokers.
func TestAnOpenNetworkLendsTheKeyForInferenceAlone(t *testing.T) {
	key := credential("a.example")
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}, Gateway: plainGateway{}, Open: true}, echo)
	w.Refuses(egress.RuleProviderPath, "POST https://a.example/keys {}", "X-Api-Key: "+key.Placeholder)
	w.Passes("POST https://a.example/keys {}")
	w.Passes("POST https://a.example/v1/messages {}", "X-Api-Key: "+key.Placeholder)
}

func TestAModelWithoutAKeyIsBehindTheGatewayToo(t *testing.T) {
	w := lab.New(t, egress.Config{Model: lab.Hosts("a.example"), Gateway: plainGateway{}}, echo)
	w.Passes("POST https://a.example/v1/messages {}")
	w.Refuses(egress.RuleCredential, "POST https://a.example/v1/messages {}", "X-Api-Key: "+newSecret(""))
	w.Refuses(egress.RuleProviderPath, "POST https://a.example/api/push {}")
	if status, _ := w.Do("GET https://a.example/v1/responses", "Connection: Upgrade", "Upgrade: websocket"); status != http.StatusUpgradeRequired || len(w.Blocks()) > 0 {
		t.Errorf("a WebSocket got %d, or counts as a block", status)
	}
}

func TestRulesThatCannotBeReadCloseAllThatTheyCouldLimit(t *testing.T) {
	var broken atomic.Bool
	key, lent := credential("model.example"), credential("lent.example")
	lent.Model, lent.Allow = false, true
	w := lab.New(t, egress.Config{
		Credentials: []egress.Credential{key, lent}, Gateway: plainGateway{}, Registries: registries("https://r.example"),
		Rules: func() ([]egress.Rule, error) {
			rules, _ := lab.Allow("a.example")()
			if broken.Load() {
				return rules, errors.New("the file's own words")
			}
			return rules, nil
		},
	}, echo)
	requests := map[string][]string{"GET http://a.example/": nil, "GET https://lent.example/": {"X-Api-Key: " + lent.Placeholder}}
	for request, header := range requests {
		w.Passes(request, header...)
	}
	broken.Store(true)
	for request, header := range requests {
		told := w.Refuses(egress.RuleUndecided, request, header...)
		contains(t, told, "could not decide")
		lacks(t, told, "own words", "cordon allow")
	}
	w.Passes("POST https://model.example/v1/messages {}", "X-Api-Key: "+key.Placeholder)
	w.Passes("GET https://r.example/a")
}
