package gateway

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// detailsKey is where OpenRouter puts a chat message's signed reasoning, which it needs back with the message's calls.
const detailsKey = "reasoning_details"

// joinDetails makes whole entries of the pieces in a stream's deltas.
func joinDetails(pieces []*tree.Node) *tree.Node {
	var entries []*tree.Node
	var texts []deltaText
	for _, piece := range pieces {
		last := len(entries) - 1
		if last < 0 || !continuesDetail(entries[last], piece) {
			entries, texts, last = append(entries, piece.Clone()), append(texts, deltaText{}), last+1
		}
		texts[last].add(piece, "text", "summary")
		for _, field := range piece.Items() {
			if field.Exists() && field.String() != `""` {
				entries[last].Set(field.Key(), field)
			}
		}
	}
	for i, entry := range entries {
		for name, text := range texts[i] {
			entry.Set(name, tree.String(text.String()))
		}
	}
	return tree.Array(entries...)
}

// continuesDetail reports whether piece adds to entry. An encrypted entry comes whole, and a signature ends one.
func continuesDetail(entry, piece *tree.Node) bool {
	return !piece.Get("data").Exists() && entry.Get("signature").Text() == "" &&
		entry.Get("type").Text() == piece.Get("type").Text() && entry.Get("index").Int(0) == piece.Get("index").Int(0)
}

// fitDetails prepares a later attempt's reasoning for a client that has not seen the denials. Claude's is
// bound to them, and so is dropped. The rest is numbered on, or the client would join it to an earlier attempt's.
func (r *chatReply) fitDetails(message *tree.Node) {
	message.Get(detailsKey).Filter(func(detail *tree.Node) bool {
		if r.attempt > 0 && strings.HasPrefix(detail.Get("format").Text(), "anthropic") {
			return false
		}
		index := detail.Get("index")
		index.SetInt(index.Int(0) + r.firstDetail)
		if r.out != nil {
			r.nextDetail = max(r.nextDetail, index.Int(-1)+1)
		}
		return true
	})
}

// moveDetails gives a denied call's reasoning to the first call that is left, as Gemini requires of its signatures.
func (r *chatReply) moveDetails(message *tree.Node, choice *chatChoice) {
	for _, detail := range message.Get(detailsKey).Items() {
		id := detail.Get("id")
		if choice.firstReleased != "" && slices.ContainsFunc(r.denials, func(d denial) bool { return d.id == id.Text() }) {
			id.SetText(choice.firstReleased)
		}
	}
}
