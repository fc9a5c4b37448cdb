package toolsecret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/toolconfig"
	"github.com/cordon/cordon/internal/contain/toolchain/userconfig"
)

// npmHosts reads lines such as //HOST/PATH/:_authToken=SECRET.
func npmHosts(text string, found []secret) {
	for i := range found {
		s := &found[i]
		line := strings.TrimLeft(text[strings.LastIndexAny(text[:s.Start], "\r\n")+1:s.Start], blanks+"\ufeff\"")
		registry, _, ok := strings.Cut(line, ":"+s.key)
		if s.login.ForPackages = true; !ok || s.key == "" || !strings.HasPrefix(registry, "//") {
			continue
		}
		s.login.Hosts, s.login.Secret, s.login.IsEncoded = webHosts("https:"+registry), s.written, s.key == "_auth"
		if s.key != "_password" {
			continue
		}
		password, _ := base64.StdEncoding.DecodeString(s.written)
		if s.login.Secret = string(password); strings.HasSuffix(line, `"`) && strings.HasPrefix(text[s.End:], `"`) {
			s.Start, s.End = s.Start-1, s.End+1 // a comment cannot follow quotes
		}
		// npm decodes the value. The comment lets Cordon recognise a copy of the file.
		s.Format = func(placeholder string) string {
			return base64.StdEncoding.EncodeToString([]byte(placeholder)) + " ; " + placeholder
		}
	}
}

func yarnHosts(text string, found []secret) {
	settings, err := userconfig.ParseYarn(text)
	if err != nil {
		return
	}
	hosts := hostsByValue{}
	add := func(address string, s userconfig.YarnServer) {
		if strings.HasPrefix(address, "//") {
			address = "https:" + address
		}
		hosts.add(s.Token, address)
		hosts.add(s.Ident, address)
	}
	add(settings.Default.Address, settings.Default)
	for _, s := range settings.Scopes {
		add(cmp.Or(s.Address, settings.Default.Address), s)
	}
	for address, s := range settings.Registries {
		add(address, s)
	}
	hosts.apply(found)
	for i := range found {
		login := &found[i].login
		login.ForPackages, login.IsEncoded = true, found[i].key == "npmAuthIdent"
		if login.IsEncoded && strings.Contains(login.Secret, ":") { // Yarn takes a value without a colon for encoded
			login.Secret = base64.StdEncoding.EncodeToString([]byte(login.Secret))
		}
	}
}

func mcpHosts(text string, found []secret) {
	type servers map[string]struct {
		URL     string
		Headers map[string]string
	}
	var settings struct{ MCPServers, Servers servers }
	plain, err := toolconfig.JSON([]byte(text))
	if err != nil || json.Unmarshal(plain, &settings) != nil {
		return
	}
	hosts := hostsByValue{}
	for _, all := range []servers{settings.MCPServers, settings.Servers} {
		for _, server := range all {
			for _, value := range server.Headers {
				value = strings.TrimSpace(value)
				hosts.add(value[len(valuePrefix().FindString(value)):], server.URL)
			}
		}
	}
	hosts.apply(found)
}

// hostsByValue maps each value in a file to the hosts that it is sent to.
type hostsByValue map[string][]host.Address

func (h hostsByValue) add(value, address string) {
	h[value] = append(h[value], webHosts(address)...)
	slices.SortFunc(h[value], func(a, b host.Address) int { return cmp.Compare(a.String(), b.String()) })
}

// apply gives each secret the hosts of its value. If one value is used for several hosts, each of its
// placeholders works for all of them.
func (h hostsByValue) apply(found []secret) {
	for i, s := range found {
		value := s.written
		if len(h[value]) == 0 {
			_ = json.Unmarshal([]byte(`"`+value+`"`), &value) // if it has no escapes of that kind, it stays
		}
		if hosts := h[value]; len(hosts) > 0 {
			found[i].login.Hosts, found[i].login.Secret = hosts, value
		}
	}
}
