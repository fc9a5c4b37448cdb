package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/issue/github"
)

const (
	// Maintainer is whoever runs the trial. No real login has a dot.
	Maintainer = "local.maintainer"
	// Branch is the default branch.
	Branch = "trial"
)

// Hub answers the steps' requests from memory. It sends none of them on, so nothing can be written to
// GitHub. It is not safe for concurrent use.
type Hub struct {
	// Show is told of each write: what would be done, and with which text.
	Show func(act, text string)
	// Permissions, if set, is asked who has write access. Otherwise the authors' associations decide.
	Permissions interface {
		CanWrite(ctx context.Context, login string) (bool, error)
	}
	// Head is the branch of the draft pull request, once there is one.
	Head string

	thread  Thread
	account string
	clock   time.Time
}

// NewHub starts from an open issue on which Cordon, which posts as account, has not worked yet.
func NewHub(t Thread, account string) *Hub {
	t.Issue.State = "open"
	t.Comments = slices.DeleteFunc(slices.Clone(t.Comments), func(c github.Comment) bool { return c.User.Login == account })
	return &Hub{thread: t, account: account, clock: time.Now()}
}

// Client returns a client that reaches only the hub.
func (h *Hub) Client() *github.Client {
	return &github.Client{Token: "the-token-of-a-trial", Repository: h.thread.Repository, Transport: h}
}

// now moves the clock on, since the gate goes by what happened first.
func (h *Hub) now() time.Time {
	h.clock = h.clock.Add(time.Second)
	return h.clock
}

// Opened returns the event of the issue's opening.
func (h *Hub) Opened() github.Event {
	h.thread.Issue.Updated = h.now()
	return github.Event{
		Name: "issues", Action: "opened", Sender: h.thread.Issue.User, Issue: new(h.thread.Issue),
		Repository: github.Repository{FullName: h.thread.Repository, DefaultBranch: Branch},
	}
}

// Labeled returns the event in which the [Maintainer] applies a label.
func (h *Hub) Labeled(label string) github.Event {
	e := h.Opened()
	e.Action, e.Sender, e.Label.Name = "labeled", github.User{Login: Maintainer}, label
	return e
}

// RoundTrip serves one request of a [github.Client].
func (h *Hub) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	reply, err := h.answer(r)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(reply)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}

func (h *Hub) answer(r *http.Request) (any, error) {
	var sent struct {
		Title, Body, Head string
		Labels            []string
	}
	if r.ContentLength > 0 {
		if err := json.NewDecoder(r.Body).Decode(&sent); err != nil {
			return nil, err
		}
	}
	request := r.Method + " " + strings.TrimPrefix(r.URL.EscapedPath(), "/repos/"+h.thread.Repository)
	is := func(pattern string) bool { matches, _ := path.Match(pattern, request); return matches }
	switch {
	case is("GET /collaborators/*/permission"):
		return h.permission(r.Context(), path.Base(path.Dir(r.URL.Path)))
	case is("GET /issues"), is("GET /pulls"):
		return []github.Issue{}, nil
	case is("GET /issues/*"):
		return h.thread.Issue, nil
	case is("GET /issues/*/comments"):
		return h.thread.Comments, nil
	case is("POST /issues/*/comments"):
		h.Show("comment", sent.Body)
		now := h.now()
		c := github.Comment{ID: -int64(len(h.thread.Comments) + 1), User: github.User{Login: h.account}, Body: sent.Body, Created: now, Updated: now}
		h.thread.Comments = append(h.thread.Comments, c)
		return c, nil
	case is("PATCH /issues/comments/*"):
		for i := range h.thread.Comments {
			if c := &h.thread.Comments[i]; fmt.Sprint(c.ID) == path.Base(request) {
				h.Show("rewrite its comment", sent.Body)
				c.Body, c.Updated = sent.Body, h.now()
				return c, nil
			}
		}
	case is("POST /issues/*/labels"):
		h.Show("add the label "+strings.Join(sent.Labels, ", "), "")
		return sent.Labels, nil
	case is("DELETE /issues/*/labels/*"):
		h.Show("remove the label", "")
		return nil, nil
	case is("POST /pulls"):
		h.Head = sent.Head
		h.Show("open a draft pull request", sent.Title+"\n\n"+sent.Body)
		return github.Issue{Number: h.thread.Issue.Number + 1}, nil
	}
	return nil, fmt.Errorf("a trial cannot answer %s", request)
}

func (h *Hub) permission(ctx context.Context, login string) (any, error) {
	writes := login == Maintainer || login == h.thread.Issue.User.Login && (github.Comment{Association: h.thread.Association}).ByInsider() ||
		slices.ContainsFunc(h.thread.Comments, func(c github.Comment) bool { return c.User.Login == login && c.ByInsider() })
	if h.Permissions != nil && login != Maintainer {
		// Only those who can push may ask, and anyone may try a public issue.
		if can, err := h.Permissions.CanWrite(ctx, login); err == nil {
			writes = can
		} else if !github.IsDenied(err) {
			return nil, err
		}
	}
	if writes {
		return map[string]string{"permission": "write"}, nil
	}
	return map[string]string{"permission": "read"}, nil
}
