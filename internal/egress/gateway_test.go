package egress_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/cordon/cordon/internal/egress"
	lab "github.com/cordon/cordon/internal/egress/egresstest"
)

// plainGateway passes each request on, and its reply's body back.
type plainGateway struct{}

func (plainGateway) Handles(*http.Request) bool { return true }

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
