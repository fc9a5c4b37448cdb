package egress

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
)

// A remedy opens what was blocked and no more: a host for a host, a request for a request.

func allow(to host.Address) string { return "cordon allow " + shellWord(shortName(to)) }

func allowSending(to host.Address) string { return "cordon allow --send " + shellWord(shortName(to)) }

// allowRequest returns no remedy for a path that a rule or a shell would read as more than itself.
func allowRequest(x *exchange) string {
	const longestPath = 200
	path := x.URL.EscapedPath()
	special := strings.ContainsFunc(path, func(r rune) bool { return !strings.ContainsRune(alphanumerics+"/._~:@+=,-", r) })
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	if special || len(path) > longestPath || !slices.Contains(methods, x.Method) {
		return ""
	}
	return "cordon allow --request " + x.Method + " " + shellWord(shortName(x.to)+path)
}

// shellWord quotes a text whose only special characters are the brackets of an IPv6 address.
func shellWord(text string) string {
	if strings.Contains(text, "[") {
		return "'" + text + "'"
	}
	return text
}
