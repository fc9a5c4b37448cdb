package egress

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/base/host"
)

// StandIn answers some HTTPS requests in a host's place, so that nothing leaves.
// It does not open the host.
type StandIn struct {
	Host string
	// Answer is given the start of the body. It returns a reply to be sent as JSON,
	// or nil to have the request judged like any other.
	Answer func(r *http.Request, body []byte) any
}

func (p *Proxy) standInFor(to host.Address) *StandIn {
	if i := slices.IndexFunc(p.config.StandIns, func(s StandIn) bool { return s.Host == to.Name }); i >= 0 && to.Port == 443 {
		return &p.config.StandIns[i]
	}
	return nil
}

// answerInPlace reports whether a StandIn has answered x.
func (p *Proxy) answerInPlace(w http.ResponseWriter, x *exchange) bool {
	s := p.standInFor(x.to)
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
