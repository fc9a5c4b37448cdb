package gateway

import (
	"hash/maphash"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
)

// tool is the definition of a tool that the client runs.
type tool struct {
	name                string
	description, schema *tree.Node
}

// manifest is the tools of one MCP server or, with no server, the client's own.
type manifest struct {
	server string
	tools  []tool
	sum    uint64
}

// manifestsOf leaves out a coding agent's built-in tools, whose descriptions legitimately give orders.
func (x *exchange) manifestsOf(c *conversation) (all []manifest) {
	index := map[string]int{}
	for _, t := range c.tools {
		server, _ := effect.SplitTool(event.Event{Tool: t.name})
		if server == "" && c.isBuiltin(t.name) {
			continue
		}
		if _, ok := index[server]; !ok {
			index[server], all = len(all), append(all, manifest{server: server})
		}
		m := &all[index[server]]
		m.tools = append(m.tools, t)
		m.sum = maphash.Comparable(x.seed, [4]uint64{m.sum, maphash.String(x.seed, t.name), t.description.Hash(x.seed), t.schema.Hash(x.seed)})
	}
	return all
}

func (m manifest) event() event.Event {
	e := event.Event{Kind: event.ManifestSeen, Server: m.server}
	for _, t := range m.tools {
		declared := event.Tool{Description: t.description.Text()}
		if _, declared.Name = effect.SplitTool(event.Event{Tool: t.name}); t.schema.Exists() {
			declared.Schema = slices.Clone(t.schema.Bytes())
		}
		e.Tools = append(e.Tools, declared)
	}
	return e
}

// withholdTools takes out the tools that the firewall does not let the model read.
// The request waits only for a manifest that is not known to be harmless.
func (x *exchange) withholdTools(request *tree.Node, manifests []manifest) error {
	withheld := map[[2]string]event.Decision{}
	for _, m := range manifests {
		if _, ok := x.harmless.Get(m.sum); ok {
			continue
		}
		decisions, err := x.session.inspect(x.r.Context(), false, m.event())
		if err != nil {
			return refusal{http.StatusServiceUnavailable, "could not decide on the request's tools: " + err.Error()}
		}
		x.session.skip(m.sum)
		d := decisions[0]
		if d.Verdict == event.Allow && d.Shadowed == "" && len(d.Findings) == 0 {
			x.harmless.Put(m.sum, struct{}{})
		}
		for _, name := range poisonedIn(d, m) {
			withheld[[2]string{m.server, name}] = d
		}
	}
	if len(withheld) > 0 {
		x.dialect.keepTools(request, func(t tool) bool {
			server, name := effect.SplitTool(event.Event{Tool: t.name})
			d, found := withheld[[2]string{server, name}]
			if found {
				x.report.WithheldTools = append(x.report.WithheldTools, blockOf(t.name, d))
			}
			return !found
		})
	}
	return nil
}

func poisonedIn(d event.Decision, m manifest) (names []string) {
	for _, e := range d.Effects {
		if d.Verdict != event.Allow && slices.Contains(e.Traits, event.Poisoned) && len(e.Target) > len(m.server) {
			names = append(names, e.Target[len(m.server)+1:])
		}
	}
	return names
}
