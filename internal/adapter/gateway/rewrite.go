package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/prompt"
)

// rewrite applies Mask, Fence and Tail to a request. The changes are deterministic, so the provider's
// prompt cache stays valid.
func (x *exchange) rewrite(request *tree.Node, c *conversation) {
	if x.Mask {
		for _, m := range c.maskable {
			if m.isArguments {
				x.maskArguments(m.node)
			} else {
				x.mask(m.node)
			}
		}
	}
	for _, r := range c.results {
		if x.Fence && isFenceable(r.text) {
			r.text.SetText(prompt.Fence(cmp.Or(r.tool, "a tool"), r.text.Text()).String())
		}
	}
	if x.Tail {
		tail := prompt.Frames{}.Tail(prompt.Main).String()
		if !slices.ContainsFunc(c.system, func(text *tree.Node) bool { return strings.HasSuffix(strings.TrimSpace(text.Text()), tail) }) {
			x.dialect.addToSystem(request, tail)
		}
	}
}

// maskArguments masks each string separately, so that JSON inside a string stays valid.
func (x *exchange) maskArguments(args *tree.Node) {
	inner, err := tree.Parse([]byte(args.Text()))
	if err != nil {
		inner = args
	}
	inner.Walk(func(n *tree.Node) bool {
		if n.IsString() {
			x.mask(n)
		}
		return true
	})
	if inner != args && inner.Changed() {
		args.SetText(inner.String())
	}
}

func (x *exchange) mask(text *tree.Node) { text.SetText(x.masker.mask(text.Text())) }

// isFenceable excludes single words in a record. They cannot give an order, and may be names or URLs
// that a provider validates.
func isFenceable(text *tree.Node) bool {
	key := text.Key()
	return text.Text() != "" && (wrapsText(key) || strings.ContainsAny(text.Text(), " \n"))
}
