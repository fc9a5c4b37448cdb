package issue

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

// A marker is the HTML comment that ends each of Cordon's posts. It lets a re-run find its comment. A
// marker can stop work or have an answer triaged, but never approve anything.
type marker struct {
	Kind string `json:"kind"`
	// Key tells the notes of one kind apart.
	Key   string `json:"key,omitempty"`
	State string `json:"state,omitempty"`
	// Text is the hash of the issue's title and body when the note was written.
	Text string `json:"text,omitempty"`
	// Hidden is the [Ticket.Hidden] that the note points out.
	Hidden string `json:"hidden,omitempty"`
	// Verdict is triage's.
	Verdict string `json:"verdict,omitempty"`
}

// The kinds of marker.
const (
	replyNote  = "reply"  // one for each issue
	helpNote   = "help"   // one for each thread, on a review or a command that started nothing
	triageNote = "triage" // one for each triage after the first
	stopNote   = "stop"   // one for each command to stop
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

// stateFailed marks a result that pushed nothing.
const stateFailed = "failed"

const markerOpen, markerClose = "<!-- cordon ", " -->"

func (m marker) String() string {
	data, _ := json.Marshal(m) // it escapes ">"
	return markerOpen + string(data) + markerClose
}

// parseMarker reads only the last line, because the text above it may quote a forged marker.
func parseMarker(body string) (m marker, ok bool) {
	body = strings.TrimSpace(body)
	data, opens := strings.CutPrefix(body[strings.LastIndexByte(body, '\n')+1:], markerOpen)
	data, closes := strings.CutSuffix(data, markerClose)
	ok = opens && closes && json.Unmarshal([]byte(data), &m) == nil
	return m, ok
}

// note is a comment that Cordon posted.
type note struct {
	marker
	ID               int64
	Created, Updated time.Time
}

func ownNotes(comments []github.Comment, account string) (notes []note) {
	for _, c := range comments {
		if m, ok := parseMarker(c.Body); ok && c.User.Login == account {
			notes = append(notes, note{m, c.ID, c.Created, c.Updated})
		}
	}
	return notes
}

func findNote(comments []github.Comment, account string, like marker) (note, bool) {
	notes := ownNotes(comments, account)
	if i := slices.IndexFunc(notes, func(n note) bool { return n.Kind == like.Kind && n.Key == like.Key }); i >= 0 {
		return notes[i], true
	}
	return note{}, false
}

// key identifies a ticket's work. It is the same in a re-run.
func (t Ticket) key() string {
	if t.Task == Implement || t.Trigger == 0 {
		return t.Hash
	}
	return fmt.Sprint(t.Task, "-", t.Trigger)
}
