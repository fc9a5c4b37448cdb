package engine

import (
	"net"
	"slices"

	"golang.org/x/net/publicsuffix"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// shownSecrets holds, by placeholder, the sites whose results held a secret. The
// site of any other source is "".
type shownSecrets map[string][]string

func (s shownSecrets) note(e event.Event) {
	if e.Kind != event.ToolResult {
		return
	}
	from := siteOf(e.Source.Host)
	for _, word := range redact.Secrets(e.Content) {
		if !slices.Contains(s[word], from) {
			s[word] = append(s[word], from)
		}
	}
}

// siteOf joins the hosts of one owner, such as a service's login and its API.
func siteOf(name string) string {
	site, err := publicsuffix.EffectiveTLDPlusOne(name)
	if err != nil || net.ParseIP(name) != nil {
		return name
	}
	return site
}
