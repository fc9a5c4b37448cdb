package issue

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// A mark is the hidden last line of what Cordon posts. It lets a re-run find
// its comment, and can hold work back. No mark can start any.
type mark struct {
	Kind string `json:"kind"`
	// Key tells the notes of one kind apart.
	Key   string `json:"key,omitempty"`
	State string `json:"state,omitempty"`
	// Text is the hash of the issue's title and body when the note was written.
	Text string `json:"text,omitempty"`
	// Hidden is the [Ticket.Hidden] that the note points out.
	Hidden string `json:"hidden,omitempty"`
}

// The kinds of mark.
const (
	replyNote  = "reply"  // one for each issue
	helpNote   = "help"   // one for each thread, on a review or a command that started nothing
	roundNote  = "round"  // one for each revision
	resultNote = "result" // one for each run that was published, or failed
	pullNote   = "pull"   // in a pull request's description
)

// The states of a reply.
const (
	stateWaiting    = "waiting"
	stateEdited     = "edited"
	stateDispatched = "dispatched"
)

// stateFailed is that of a result which left the branch as it was.
const stateFailed = "failed"

const markOpen, markClose = "<!-- cordon ", " -->"

func (m mark) String() string {
	data, _ := json.Marshal(m) // it escapes ">"
	return markOpen + string(data) + markClose
}

// markOf reads the last line alone, since the text above it may quote anyone.
func markOf(body string) (m mark, ok bool) {
	body = strings.TrimSpace(body)
	data, opens := strings.CutPrefix(body[strings.LastIndexByte(body, '\n')+1:], markOpen)
	data, closes := strings.CutSuffix(data, markClose)
	ok = opens && closes && json.Unmarshal([]byte(data), &m) == nil
	return m, ok
}

// note is a comment of Cordon's.
type note struct {
	mark
	ID               int64
	Created, Updated time.Time
}

func ownNotes(comments []github.Comment, account string) (notes []note) {
	for _, c := range comments {
		if m, ok := markOf(c.Body); ok && c.User.Login == account {
			notes = append(notes, note{m, c.ID, c.Created, c.Updated})
		}
	}
	return notes
}

func findNote(comments []github.Comment, account string, like mark) (note, bool) {
	notes := ownNotes(comments, account)
	if i := slices.IndexFunc(notes, func(n note) bool { return n.Kind == like.Kind && n.Key == like.Key }); i >= 0 {
		return notes[i], true
	}
	return note{}, false
}

// key names the work that a ticket is for, and is the same in a re-run.
func (t Ticket) key() string {
	if t.Task == Implement || t.Trigger == 0 {
		return t.Hash
	}
	return fmt.Sprint(t.Task, "-", t.Trigger)
}
