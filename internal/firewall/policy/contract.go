package policy

import (
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

func readContracts(n node) map[string]event.Contract {
	contracts := map[string]event.Contract{}
	n.Entries(func(name, n node) {
		if strings.Contains(name.Pattern(), "*") {
			name.Fail("a contract is for one tool: write NAME or SERVER/NAME, with no wildcard")
		}
		contracts[name.Text()] = ReadContract(n)
	})
	return contracts
}

// ReadContract reads what a file states of one tool.
func ReadContract(n yamlfile.Node) (c event.Contract) {
	n.Map(yamlfile.Fields{
		"effect": func(n node) {
			c.Effect = yamlfile.OneOf(event.Read, event.Write, event.Delete, event.Fetch, event.Send, event.Run, event.Privilege, event.Persist, event.NoEffect)(n)
		},
		"targets":        func(n node) { c.Targets = yamlfile.List(n, node.Pattern) },
		"result":         func(n node) { c.TrustedResult = yamlfile.OneOf("trusted", "untrusted")(n) == "trusted" },
		"trusted_fields": func(n node) { c.TrustedFields = yamlfile.List(n, node.Pattern) },
		"owner":          func(n node) { c.Owner = n.Pattern() },
	})
	if c.Effect == "" {
		n.Fail("a tool's contract needs an effect, such as read, write, send or delete")
	}
	return c
}

// Contract returns the contract of a tool, and whether that names its server. The server may be empty.
func (p *Policy) Contract(server, tool string) (_ *event.Contract, namesServer bool) {
	if c, ok := p.contracts[server+"/"+tool]; ok {
		return &c, true
	} else if c, ok := p.contracts[tool]; ok {
		return &c, false
	}
	return nil, false
}
