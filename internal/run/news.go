package run

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard"
)

// news tells the model and the user what the sandbox did, while the command runs. A program
// seldom passes on why it was refused, so an agent hears of it with the result of the call.
type news struct {
	// out takes what is for the user, unless the command has hooks: then it owns the screen, and shows notices.
	out     io.Writer
	newline string

	mu       sync.Mutex
	calls    map[string]int // those that are running, with the count of items when they began
	count    int
	forModel []newsItem
	forUser  []string
	servers  []int
}

type newsItem struct {
	text string
	// number is 0 for an item that is of use whenever it happened.
	number int
}

const mostNews = 16

// blocked notes a refusal that the user can lift.
func (n *news) blocked(target string, d event.Decision) {
	const longest = 400 // the command chose these names
	if d.Remedy == "" || len(target)+len(d.Remedy) > longest {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.count++
	n.add(newsItem{fmt.Sprintf("Cordon's sandbox blocked %s during this call. Only the user can lift this, in their own terminal: `%s`. The reason: %s.", target, d.Remedy, d.Reason), n.count})
}

// tellModel adds text to the next result.
func (n *news) tellModel(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.add(newsItem{text: text})
}

func (n *news) add(item newsItem) {
	n.forModel = append(slices.DeleteFunc(n.forModel, func(old newsItem) bool { return old.text == item.text }), item)
	n.forModel = n.forModel[max(0, len(n.forModel)-mostNews):]
}

// serverStarted speaks once of each port, and of only a few: a test suite may start hundreds.
func (n *news) serverStarted(port int, text string) {
	const mostServers = 8
	n.mu.Lock()
	isNew := len(n.servers) < mostServers && !slices.Contains(n.servers, port)
	if isNew {
		n.servers = append(n.servers, port)
		n.add(newsItem{text: "Cordon: " + text})
	}
	n.mu.Unlock()
	if isNew {
		n.tellUser(text)
	}
}

func (n *news) tellUser(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.calls == nil {
		fmt.Fprint(n.out, "cordon: ", printable.Line(text), n.newline)
	} else {
		n.forUser = append(n.forUser, text)
	}
}

// deliver adds to the answer to a hook. What was blocked between calls is the agent's own
// traffic, such as its telemetry, and would only mislead the model.
func (n *news) deliver(req guard.Request, reply *guard.Reply) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.calls == nil || len(n.calls) > maxBlocks { // a call that is denied has no result
		n.calls = map[string]int{}
	}
	for i, e := range req.Events[:min(len(req.Events), len(reply.Decisions))] {
		switch e.Kind {
		case event.ToolCall:
			n.calls[e.CallID] = n.count
		case event.ToolResult:
			began, known := n.calls[e.CallID]
			delete(n.calls, e.CallID)
			d := &reply.Decisions[i]
			n.forModel = slices.DeleteFunc(n.forModel, func(item newsItem) bool {
				isDue := item.number == 0 || known && item.number > began
				if isDue {
					d.Warning = strings.TrimSpace(d.Warning + "\n" + printable.Line(item.text))
				}
				return isDue
			})
			fallthrough
		case event.UserPrompt:
			reply.Notices, n.forUser = append(reply.Notices, n.forUser...), nil
		}
	}
}
