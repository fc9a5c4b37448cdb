package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/prompt"
)

// rewrite applies the options to a request. Each change follows from the text
// alone, so the provider's cache of the history stays good.
func (x *exchange) rewrite(request *tree.Node, c *conversation) {
	if x.Mask {
		for _, text := range c.prose {
			mask(text)
		}
		for _, args := range c.arguments {
			maskArguments(args)
		}
	}
	for _, r := range c.results {
		if x.Mask {
			mask(r.text)
		}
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

// maskArguments masks each string apart, so that JSON in a string stays JSON.
func maskArguments(args *tree.Node) {
	inner, err := tree.Parse([]byte(args.Text()))
	if err != nil {
		inner = args
	}
	inner.Walk(func(n *tree.Node) bool {
		if n.IsString() {
			mask(n)
		}
		return true
	})
	if inner != args && inner.Changed() {
		args.SetText(inner.String())
	}
}

func mask(text *tree.Node) { text.SetText(redact.Mask(text.Text())) }

// isFenceable leaves alone the names and addresses that a provider checks, and
// single words in a record, which can say nothing.
func isFenceable(text *tree.Node) bool {
	key := text.Key()
	return text.Text() != "" && (wrapsText(key) || strings.ContainsAny(text.Text(), " \n"))
}
