// Package trial stands in for GitHub while the workflow's own steps run on a maintainer's machine. It
// holds one issue in memory, and shows what would have been written.
package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/issue/github"
)

// Thread is an issue with its comments.
type Thread struct {
	Repository string
	Issue      github.Issue
	Comments   []github.Comment
	// Association is the author's, as in [github.Comment].
	Association string
}

// Address is where an issue's page is.
type Address struct {
	Host, Repository string
	Number           int
}

// ParseURL reads the URL of an issue's page.
func ParseURL(text string) (Address, error) {
	if u, err := url.Parse(text); err == nil {
		if m := regexp.MustCompile(`^/([^/]+/[^/]+)/issues/(\d{1,9})/?$`).FindStringSubmatch(u.Path); m != nil && github.IsRepository(m[1]) {
			number, _ := strconv.Atoi(m[2])
			return Address{u.Host, m[1], number}, nil
		}
	}
	return Address{}, fmt.Errorf("%s is not an issue's URL, such as https://github.com/OWNER/NAME/issues/1", text)
}

var errPull = errors.New("it is a pull request, and only issues can be tried")

// Fetch reads an issue from GitHub.
func Fetch(ctx context.Context, client *github.Client, number int) (t Thread, err error) {
	t.Repository = client.Repository
	if t.Issue, err = client.Issue(ctx, number); err != nil {
		return t, err
	} else if t.Issue.PullRequest != nil {
		return t, errPull
	}
	t.Comments, err = client.Comments(ctx, number)
	return t, err
}

// Parse reads a saved issue: JSON from the REST API, from "gh issue view" or of an event, or else text
// whose first line is the title. What a file leaves out is that of a stranger's first issue.
func Parse(data []byte) (t Thread, err error) {
	if text := strings.TrimSpace(safefile.Text(data)); strings.HasPrefix(text, "{") {
		if t, err = parseJSON([]byte(text)); err != nil {
			return t, err
		}
	} else {
		title, body, _ := strings.Cut(text, "\n")
		t.Issue = github.Issue{Title: strings.TrimSpace(strings.TrimPrefix(title, "# ")), Body: strings.TrimSpace(body)}
	}
	switch {
	case t.Issue.PullRequest != nil || strings.Contains(t.Issue.URL, "/pull/"):
		return t, errPull
	case t.Issue.Title == "":
		return t, errors.New("it has no title")
	}
	page, _ := ParseURL(t.Issue.URL)
	t.Repository = cmp.Or(page.Repository, "local/trial")
	t.Issue.Number, t.Issue.User.Login = max(cmp.Or(t.Issue.Number, page.Number), 1), cmp.Or(t.Issue.User.Login, "a.stranger")
	return t, nil
}

// viewed holds the fields that "gh issue view --json" names its own way.
type viewed struct {
	Author            struct{ Login string }
	AuthorAssociation string
	CreatedAt         time.Time
	Body, URL         string
}

func parseJSON(data []byte) (t Thread, err error) {
	var outer struct {
		viewed
		Association string `json:"author_association"`
		Issue       json.RawMessage
		Pull        json.RawMessage `json:"pull_request"`
		Comments    json.RawMessage // the REST API gives only their number
	}
	if err = json.Unmarshal(data, &outer); err == nil && outer.Issue != nil {
		return parseJSON(outer.Issue)
	} else if err == nil && outer.Pull != nil {
		return t, errPull
	}
	var comments []viewed
	if err = cmp.Or(err, json.Unmarshal(data, &t.Issue)); err == nil && strings.HasPrefix(string(outer.Comments), "[") {
		err = json.Unmarshal(outer.Comments, &comments)
	}
	if err != nil {
		return t, fmt.Errorf("it is not an issue in JSON: %w", err)
	}
	t.Association, t.Issue.URL, t.Issue.User.Login = outer.Association, cmp.Or(t.Issue.URL, outer.URL), cmp.Or(t.Issue.User.Login, outer.Author.Login)
	for i, c := range comments {
		t.Comments = append(t.Comments, github.Comment{
			ID: int64(i + 1), User: github.User{Login: c.Author.Login}, Association: c.AuthorAssociation, Body: c.Body, URL: c.URL, Created: c.CreatedAt,
		})
	}
	return t, nil
}
