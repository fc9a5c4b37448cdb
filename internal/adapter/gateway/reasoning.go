package gateway

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// In the Responses API, a reasoning item and the items that it led to must go back together.

func isReasoning(item *tree.Node) bool { return item.Get("type").Text() == "reasoning" }

// filterOutput removes the items that keep refuses, and any reasoning that led only to those.
// OpenAI refuses a history in which reasoning lacks what followed it.
func filterOutput(output *tree.Node, keep func(*tree.Node) bool) {
	var reasoning []*tree.Node // since the last item that was kept
	dropped := map[*tree.Node]bool{}
	for _, item := range output.Items() {
		dropped[item] = !keep(item)
		if isReasoning(item) && len(reasoning) > 0 && dropped[reasoning[0]] {
			reasoning = nil
		}
		if isReasoning(item) {
			reasoning = append(reasoning, item)
			continue
		}
		for _, before := range reasoning {
			dropped[before] = dropped[item]
		}
		if !dropped[item] {
			reasoning = nil
		}
	}
	output.Filter(func(item *tree.Node) bool { return !dropped[item] })
}

// holdsReasoning reports whether an event is part of a reasoning item that a denial may yet remove. Codex
// keeps only finished items, and shows the summary as it comes.
func (r *responsesReply) holdsReasoning(kind string, item *tree.Node) bool {
	if !r.offersTools || r.closing != nil {
		return false
	} else if r.client.agent == codex {
		return isReasoning(item) && kind == "response.output_item.done"
	}
	return isReasoning(item) || strings.HasPrefix(kind, "response.reasoning") ||
		r.reasoning != nil && strings.HasPrefix(kind, "response.content_part")
}

func (r *responsesReply) holdReasoning(f *frame) {
	if r.reasoningDenied {
		r.reasoning, r.reasoningDenied = nil, false
	}
	if f.kind() == "response.output_item.done" {
		r.accept(f.doc.Get("item"), nil)
	} else {
		r.filterFrame(f, f.kind(), "")
	}
	r.reasoning = append(r.reasoning, f)
	r.out.keepAlive()
}

func (r *responsesReply) releaseReasoning() {
	for _, f := range r.reasoning {
		if f.kind() == "response.output_item.done" {
			r.sent = append(r.sent, f.doc.Get("item"))
		}
	}
	r.send(r.reasoning...)
	r.reasoning = nil
}

// resendable leaves out reasoning that the provider has neither stored nor returned encrypted.
func resendable(items []*tree.Node, stored bool) []*tree.Node {
	return slices.DeleteFunc(slices.Clone(items), func(item *tree.Node) bool {
		return !stored && isReasoning(item) && item.Get("encrypted_content").Text() == ""
	})
}
