package gateway

import (
	"net/http"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/printable"
)

// refusal is an error response from the gateway itself.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

// unlogged is a refusal by a rule or a limit. It is not logged as uninspected.
type unlogged struct{ refusal }

func (u unlogged) Unwrap() error { return u.refusal }

// busy is a refusal that the providers' clients retry automatically.
func busy(cause error) error { return unlogged{refusal{http.StatusTooManyRequests, cause.Error()}} }

// errorBody formats a refusal as one of the provider's errors.
func (p provider) errorBody(r refusal) *tree.Node {
	message, kind, status := tree.String("Cordon: "+printable.Line(r.message)), "invalid_request_error", "FAILED_PRECONDITION"
	switch {
	case r.status >= http.StatusInternalServerError:
		kind = "api_error"
	case r.status == http.StatusForbidden:
		kind = "permission_error"
	case r.status == http.StatusTooManyRequests:
		kind, status = "rate_limit_error", "RESOURCE_EXHAUSTED"
	}
	switch p {
	case anthropicAPI:
		return tree.Build(`{"type":"error","error":{"type":%s,"message":%s}}`, tree.String(kind), message)
	case bedrockAPI:
		return tree.Build(`{"message":%s}`, message)
	case ollamaAPI:
		return tree.Build(`{"error":%s}`, message)
	case geminiAPI:
		return tree.Build(`{"error":{"code":%s,"message":%s,"status":%s}}`, tree.Int(r.status), message, tree.String(status))
	}
	return tree.Build(`{"error":{"type":%s,"message":%s,"param":null,"code":"cordon"}}`, tree.String(kind), message)
}

func refuse(w http.ResponseWriter, p provider, r refusal) {
	clear(w.Header()) // they may describe a reply that is not sent
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(r.status)
	w.Write(p.errorBody(r).Bytes())
}
