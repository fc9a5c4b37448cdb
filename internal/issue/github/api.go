package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// CanWrite reports whether a user has write, maintain or admin permission.
func (c *Client) CanWrite(ctx context.Context, login string) (bool, error) {
	reply, err := call[struct{ Permission string }](ctx, c, http.MethodGet, "/collaborators/"+url.PathEscape(login)+"/permission", nil)
	// Any other 404 may mean that the token cannot see the repository.
	if HasStatus(err, http.StatusNotFound) && strings.Contains(err.Error(), "is not a user") {
		return false, nil
	} else if err != nil {
		return false, err
	}
	switch reply.Permission { // not role_name, which is free text for a custom role
	case "admin", "maintain", "write":
		return true, nil
	case "triage", "read", "none":
		return false, nil
	}
	return false, fmt.Errorf("GitHub gave the unknown permission %.40q", reply.Permission)
}

// Issue returns an issue, or the issue side of a pull request.
func (c *Client) Issue(ctx context.Context, number int) (Issue, error) {
	return call[Issue](ctx, c, http.MethodGet, fmt.Sprint("/issues/", number), nil)
}

// OpenedBefore counts the issues opened since from that have a lower number, up to most.
func (c *Client) OpenedBefore(ctx context.Context, number int, from time.Time, most int) (int, error) {
	count := func(issues []Issue) (n int) {
		for _, issue := range issues {
			if issue.Number < number && issue.PullRequest == nil && !issue.Created.Before(from) {
				n++
			}
		}
		return min(n, most)
	}
	query := url.Values{"state": {"all"}, "sort": {"created"}, "direction": {"desc"}, "since": {from.UTC().Format(time.RFC3339)}}
	issues, err := list(ctx, c, "/issues", query, func(issues []Issue) bool {
		return count(issues) == most || slices.ContainsFunc(issues, func(issue Issue) bool { return issue.Created.Before(from) })
	})
	if errors.Is(err, errTooMany) {
		return most, nil
	}
	return count(issues), err
}

// Comments returns the comments on an issue or a pull request, oldest first.
func (c *Client) Comments(ctx context.Context, number int) ([]Comment, error) {
	return list[Comment](ctx, c, fmt.Sprintf("/issues/%d/comments", number), nil, nil)
}

// Reviews returns a pull request's reviews.
func (c *Client) Reviews(ctx context.Context, number int) ([]Comment, error) {
	return list[Comment](ctx, c, fmt.Sprintf("/pulls/%d/reviews", number), nil, nil)
}

// InlineComments returns the comments on the lines of a pull request.
func (c *Client) InlineComments(ctx context.Context, number int) ([]Comment, error) {
	return list[Comment](ctx, c, fmt.Sprintf("/pulls/%d/comments", number), nil, nil)
}

// SaveComment rewrites the comment with that id, or adds one if id is 0.
func (c *Client) SaveComment(ctx context.Context, number int, id int64, body string) (Comment, error) {
	if id != 0 {
		return call[Comment](ctx, c, http.MethodPatch, fmt.Sprint("/issues/comments/", id), map[string]any{"body": body})
	}
	return call[Comment](ctx, c, http.MethodPost, fmt.Sprintf("/issues/%d/comments", number), map[string]any{"body": body})
}

// AddLabel puts a label on an issue.
func (c *Client) AddLabel(ctx context.Context, number int, label string) error {
	_, err := call[json.RawMessage](ctx, c, http.MethodPost, fmt.Sprintf("/issues/%d/labels", number), map[string]any{"labels": []string{label}})
	return err
}

// RemoveLabel takes a label off an issue, if it is there.
func (c *Client) RemoveLabel(ctx context.Context, number int, label string) error {
	_, _, err := c.do(ctx, c.request(http.MethodDelete, fmt.Sprintf("/issues/%d/labels/%s", number, url.PathEscape(label))))
	if HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// Pull returns a pull request.
func (c *Client) Pull(ctx context.Context, number int) (Issue, error) {
	return call[Issue](ctx, c, http.MethodGet, fmt.Sprint("/pulls/", number), nil)
}

// OpenPulls returns the open pull requests.
func (c *Client) OpenPulls(ctx context.Context) ([]Issue, error) {
	return list[Issue](ctx, c, "/pulls", url.Values{"state": {"open"}}, nil)
}

// OpenDraft opens a draft pull request from one of the repository's branches.
func (c *Client) OpenDraft(ctx context.Context, head, base, title, body string) (Issue, error) {
	return call[Issue](ctx, c, http.MethodPost, "/pulls", map[string]any{"head": head, "base": base, "title": title, "body": body, "draft": true})
}

// Commit returns the hash of the commit that a tag or a branch names now.
func (c *Client) Commit(ctx context.Context, ref string) (string, error) {
	commit, err := call[struct{ SHA string }](ctx, c, http.MethodGet, "/commits/"+url.PathEscape(ref), nil)
	return commit.SHA, err
}

// AssetDigest returns the SHA-256 of a release's file, or "" if there is no such file or GitHub gives none.
func (c *Client) AssetDigest(ctx context.Context, tag, name string) (string, error) {
	type asset struct{ Name, Digest string }
	release, err := call[struct{ Assets []asset }](ctx, c, http.MethodGet, "/releases/tags/"+url.PathEscape(tag), nil)
	if HasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	for _, a := range release.Assets {
		if digest, ok := strings.CutPrefix(a.Digest, "sha256:"); ok && a.Name == name {
			return digest, nil
		}
	}
	return "", err
}

// Diff compares two commits, so that a later push cannot change the result.
func (c *Client) Diff(ctx context.Context, base, head string) (string, error) {
	r := c.request(http.MethodGet, "/compare/"+url.PathEscape(base)+"..."+url.PathEscape(head))
	r.accept = "application/vnd.github.diff"
	diff, _, err := c.do(ctx, r)
	return string(diff), err
}
