package gateway

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
)

// dialect is one API's wire format.
type dialect interface {
	// read finds the conversation in a request.
	read(request *tree.Node, c *conversation)
	// keepTools removes the client's tools that keep refuses.
	keepTools(request *tree.Node, keep func(tool) bool)
	// addToSystem appends a text to the system prompt.
	addToSystem(request *tree.Node, text string)
	// forbidCalls makes the model answer in text. The tools stay, since the history refers to them.
	forbidCalls(request *tree.Node)

	// buildQuestion returns the request for a question, and adapts target to it.
	buildQuestion(q question, target *url.URL) *tree.Node
	// answerIn returns the text in the reply to that request, or in one of its events.
	answerIn(doc *tree.Node) string

	newReply(x *exchange) reply
	// ping returns a keep-alive that the API's clients ignore.
	ping() string
	streamError(body *tree.Node) []byte
}

// framing is implemented by a dialect whose streams are not server-sent events.
type framing interface {
	// isStream reports whether a reply with these headers is a stream.
	isStream(http.Header) bool
	// readFrame returns the next event, or io.EOF.
	readFrame(*bufio.Reader) (*frame, error)
	encode(*frame) []byte
}

// formatChecker is implemented by a dialect whose path also takes other formats.
type formatChecker interface {
	checkFormat(request *tree.Node) error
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

// reply merges the model's replies, one for each attempt, into one turn for the client.
type reply interface {
	// filterBody removes the denied calls from a reply that is not streamed.
	filterBody(doc *tree.Node)
	// finishBody adds the notice of those calls, unless it is empty, and the report.
	finishBody(doc *tree.Node, notice string)

	// frame forwards, holds or drops an event. It holds those that end the stream for finishStream.
	frame(f *frame) error
	// sawFinalEvent reports whether the event that closes a stream has come.
	sawFinalEvent() bool
	// endOfStream is called after a stream's last event. It reports whether the model finished its turn.
	endOfStream() bool
	// finishStream sends the notice, unless it is empty, and then what was kept back, with the report.
	finishStream(notice string)

	// retry adds the model's turn and the denial of each of its calls to request.
	// It reports false if the API gives no way to.
	retry(request *tree.Node, denials []denial) bool
	// restart is called before the model's next stream.
	restart()
}
