package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// These calls read how a repository is set up.

// Describe returns the repository.
func (c *Client) Describe(ctx context.Context) (Repository, error) {
	return call[Repository](ctx, c, http.MethodGet, "", nil)
}

// DefaultBranchFile returns the content of a file, or "" if there is none.
func (c *Client) DefaultBranchFile(ctx context.Context, path string) (string, error) {
	file, err := call[struct{ Content []byte }](ctx, c, http.MethodGet, "/contents/"+path, nil)
	if HasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	return string(file.Content), err
}

// HasLabel reports whether the repository has a label.
func (c *Client) HasLabel(ctx context.Context, name string) (bool, error) {
	_, _, err := c.do(ctx, c.request(http.MethodGet, "/labels/"+url.PathEscape(name)))
	if HasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// HasSecret reports whether jobs get a secret, from the repository or its organisation. It reads the
// lists, since a 404 for one name could also mean that the token may not look.
func (c *Client) HasSecret(ctx context.Context, name string, ofOrganisation bool) (bool, error) {
	path := "/actions/secrets"
	if ofOrganisation {
		path = "/actions/organization-secrets"
	}
	for page, seen := 1, 0; page <= maxPages; page++ {
		reply, err := call[struct {
			Total   int `json:"total_count"`
			Secrets []struct{ Name string }
		}](ctx, c, http.MethodGet, fmt.Sprint(path, "?per_page=100&page=", page), nil)
		for _, secret := range reply.Secrets {
			if seen++; strings.EqualFold(secret.Name, name) {
				return true, nil
			}
		}
		if err != nil || seen >= reply.Total {
			return false, err
		}
	}
	return false, errTooMany
}

// ActionsPolicy says whether workflows run, and which actions they may use: all, local_only or selected.
type ActionsPolicy struct {
	Enabled bool   `json:"enabled"`
	Allowed string `json:"allowed_actions"`
}

// ActionsPolicy returns the repository's.
func (c *Client) ActionsPolicy(ctx context.Context) (ActionsPolicy, error) {
	return call[ActionsPolicy](ctx, c, http.MethodGet, "/actions/permissions", nil)
}

// JobsMayOpenPulls reads "Allow GitHub Actions to create and approve pull requests".
func (c *Client) JobsMayOpenPulls(ctx context.Context) (bool, error) {
	reply, err := call[struct {
		May bool `json:"can_approve_pull_request_reviews"`
	}](ctx, c, http.MethodGet, "/actions/permissions/workflow", nil)
	return reply.May, err
}

// Protection is a branch's classic protection. Each field is set if it is on.
type Protection struct {
	PullRequests *struct{} `json:"required_pull_request_reviews,omitempty"`
	Pushers      *struct{} `json:"restrictions,omitempty"`
}

// Protection returns a branch's, which is zero if it has none.
func (c *Client) Protection(ctx context.Context, branch string) (Protection, error) {
	p, err := call[Protection](ctx, c, http.MethodGet, "/branches/"+url.PathEscape(branch)+"/protection", nil)
	if HasStatus(err, http.StatusNotFound) && strings.Contains(err.Error(), "not protected") {
		return p, nil
	}
	return p, err
}

// Rule is one rule of a ruleset.
type Rule struct {
	Type string `json:"type"`
}

// Rules returns the active rules for a branch, which need not exist.
func (c *Client) Rules(ctx context.Context, branch string) ([]Rule, error) {
	return list[Rule](ctx, c, "/rules/branches/"+url.PathEscape(branch), nil, nil)
}
