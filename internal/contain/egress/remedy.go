package egress

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
)

// A grant opens what was blocked and no more: a host for a host, a request for a request.

func allow(to host.Address) []grant.Grant {
	return []grant.Grant{{Kind: grant.Host, Value: shortName(to)}}
}

func allowSending(to host.Address) []grant.Grant {
	return []grant.Grant{{Kind: grant.Send, Value: shortName(to)}}
}

// allowRequest returns none for a path that a rule would read as a pattern.
func allowRequest(x *exchange) []grant.Grant {
	const longestPath = 200
	path := x.URL.EscapedPath()
	special := strings.ContainsFunc(path, func(r rune) bool { return !strings.ContainsRune(alphanumerics+"/._~:@+=,-", r) })
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	if special || len(path) > longestPath || !slices.Contains(methods, x.Method) {
		return nil
	}
	return []grant.Grant{{Kind: grant.Request, Value: shortName(x.to), Method: x.Method, Path: path}}
}
