package gateway

import (
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// dialect is one API's wire form.
type dialect interface {
	// read finds the conversation in a request.
	read(request *tree.Node, c *conversation)
	// keepTools removes the client's tools that keep refuses.
	keepTools(request *tree.Node, keep func(tool) bool)
	// addToSystem appends a text to the system prompt.
	addToSystem(request *tree.Node, text string)

	// pose returns the request for a question, and adapts target to it.
	pose(q question, target *url.URL) *tree.Node
	// answerIn returns the text in the reply to that request, or in one of its events.
	answerIn(doc *tree.Node) string

	newReply(x *exchange) reply
	// ping is something that a stream's readers ignore.
	ping() string
	streamError(body *tree.Node) []byte
}

// deltaText joins the streamed parts of text fields, by the field's name.
type deltaText map[string]*strings.Builder

// add appends the named fields of delta, and reports whether any held text.
func (d deltaText) add(delta *tree.Node, names ...string) (added bool) {
	for _, name := range names {
		if piece := delta.Get(name).Text(); piece != "" {
			if added = true; d[name] == nil {
				d[name] = new(strings.Builder)
			}
			d[name].WriteString(piece)
		}
	}
	return added
}

// reply makes one turn for the client of the model's, which may be several.
type reply interface {
	// whole takes the denied calls out of a reply that is not streamed.
	whole(doc *tree.Node)
	// finishWhole adds a notice of those calls.
	finishWhole(doc *tree.Node, notice string)

	// frame passes on an event, holds it or drops it. It keeps back those that
	// end the stream.
	frame(f *frame) error
	// over reports whether the event that closes a stream has come.
	over() bool
	// ended is called after a stream's last event. It reports whether that came
	// at the end of the model's turn.
	ended() bool
	// finishStream sends the notice, unless it is empty, and then what was kept back.
	finishStream(notice string)

	// retry adds the model's turn and the denial of each of its calls to request.
	// It reports false if the API gives no way to.
	retry(request *tree.Node, denials []denial) bool
	// restart is called before the model's next stream.
	restart()
}
