package github

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
)

// MaxEvent is the size of the largest payload that GitHub sends.
const MaxEvent = 25 << 20

// User is a person or a bot.
type User struct {
	Login string `json:"login"`
	ID    int64  `json:"id"`
	Type  string `json:"type"`
}

// IsBot reports whether the account is an app's.
func (u User) IsBot() bool { return u.Type == "Bot" || strings.HasSuffix(u.Login, "[bot]") }

// Issue is an issue or a pull request.
type Issue struct {
	Number  int       `json:"number"`
	Title   string    `json:"title"`
	Body    string    `json:"body"`
	User    User      `json:"user"`
	State   string    `json:"state"`
	URL     string    `json:"html_url"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
	// PullRequest is set on the issue side of a pull request.
	PullRequest *struct{} `json:"pull_request,omitempty"`

	Draft bool   `json:"draft,omitempty"`
	Head  Branch `json:"head,omitzero"`
	Base  Branch `json:"base,omitzero"`
}

// Branch is one end of a pull request.
type Branch struct {
	Ref  string     `json:"ref"`
	SHA  string     `json:"sha"`
	Repo Repository `json:"repo"`
}

// Repository is a repository.
type Repository struct {
	FullName      string `json:"full_name"`
	Name          string `json:"name"`
	Owner         User   `json:"owner"`
	DefaultBranch string `json:"default_branch"`
	Private       bool   `json:"private"`
}

// Comment is a comment, a review, or a review's comment on a line.
type Comment struct {
	ID      int64     `json:"id"`
	User    User      `json:"user"`
	Body    string    `json:"body"`
	URL     string    `json:"html_url"`
	Created time.Time `json:"created_at,omitzero"`
	Updated time.Time `json:"updated_at,omitzero"`

	// Association is the author's relation to the repository. It does not prove write access.
	Association string `json:"author_association,omitempty"`

	// State and Submitted are a review's.
	State     string    `json:"state,omitempty"`
	Submitted time.Time `json:"submitted_at,omitzero"`

	// These are set for an inline comment.
	Review int64  `json:"pull_request_review_id,omitempty"`
	Path   string `json:"path,omitempty"`
	Line   int    `json:"line,omitempty"`
}

// ByInsider reports whether GitHub shows the author as the owner, a member or a collaborator. A
// stranger cannot fake that, but a private member may lack it.
func (c Comment) ByInsider() bool {
	return c.Association == "OWNER" || c.Association == "MEMBER" || c.Association == "COLLABORATOR"
}

// Event is the payload that starts a workflow.
type Event struct {
	// Name is not in the payload: it is GITHUB_EVENT_NAME.
	Name       string     `json:"-"`
	Action     string     `json:"action"`
	Sender     User       `json:"sender"`
	Repository Repository `json:"repository"`
	Issue      *Issue     `json:"issue,omitempty"`
	Pull       *Issue     `json:"pull_request,omitempty"`
	Comment    *Comment   `json:"comment,omitempty"`
	Review     *Comment   `json:"review,omitempty"`
	Label      struct {
		Name string `json:"name"`
	} `json:"label,omitzero"`
}

// ParseEvent reads a payload. An empty name is inferred from the payload's fields.
func ParseEvent(name string, payload []byte) (e Event, err error) {
	payload = []byte(safefile.Text(payload))
	if !bytes.HasPrefix(bytes.TrimSpace(payload), []byte("{")) {
		return e, errors.New("it is not a JSON object")
	}
	if err := json.Unmarshal(payload, &e); err != nil {
		return e, fmt.Errorf("it is not an event in JSON: %w", err)
	}
	if r := &e.Repository; r.FullName == "" && r.Name != "" {
		r.FullName = r.Owner.Login + "/" + r.Name
	}
	if e.Name = cmp.Or(name, e.likelyName()); e.Name == "" {
		return e, errors.New("it has no issue or pull request, and GITHUB_EVENT_NAME is not set")
	}
	return e, nil
}

func (e Event) likelyName() string {
	switch {
	case e.Issue != nil && e.Comment != nil:
		return "issue_comment"
	case e.Issue != nil:
		return "issues"
	case e.Review != nil:
		return "pull_request_review"
	case e.Pull != nil && e.Comment != nil:
		return "pull_request_review_comment"
	case e.Pull != nil:
		return "pull_request"
	}
	return ""
}

// IsName reports whether text can be a login or one half of a repository's name,
// and so is safe in a path, a log and a comment.
func IsName(text string) bool {
	text = strings.TrimSuffix(text, "[bot]")
	return len(text) <= 100 && strings.Trim(text, ".") != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", r)
	})
}

// IsRepository reports whether text is OWNER/NAME.
func IsRepository(text string) bool {
	owner, name, _ := strings.Cut(text, "/")
	return IsName(owner) && IsName(name)
}

// IsCommit reports whether text is a whole commit id.
func IsCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}
