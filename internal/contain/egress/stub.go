package egress

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// Stub answers some HTTPS requests to a host locally, so that nothing is sent. It does not open the host.
type Stub struct {
	Host string
	// Answer is given the start of the body. It returns a reply to be sent as JSON,
	// or nil to have the request judged like any other.
	Answer func(r *http.Request, body []byte) any
}

func (p *Proxy) stubFor(to host.Address) *Stub {
	if i := slices.IndexFunc(p.config.Stubs, func(s Stub) bool { return s.Host == to.Name }); i >= 0 && to.Port == 443 {
		return &p.config.Stubs[i]
	}
	return nil
}

// answerWithStub reports whether a Stub has answered x.
func (p *Proxy) answerWithStub(w http.ResponseWriter, x *exchange) bool {
	s := p.stubFor(x.to)
	if s == nil {
		return false
	}
	var head []byte
	if x.Body != http.NoBody {
		head, _ = io.ReadAll(io.LimitReader(x.Body, 8<<10))
		putBack(x.Request, head)
	}
	answer := s.Answer(x.Request, head)
	if answer != nil {
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(answer)
	}
	return answer != nil
}
