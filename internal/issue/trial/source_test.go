package trial

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	const rest = `{"number": 7, "title": "T", "body": "B", "user": {"login": "ann"}, "author_association": "OWNER", "comments": 2,
		"url": "https://api.example/repos/a/b/issues/7", "html_url": "https://example.com/a/b/issues/7"}`
	for text, want := range map[string]string{
		"\ufeff# T\r\n\r\nB\r\n": "local/trial#1 T B a.stranger  []",
		rest:                     "a/b#7 T B ann OWNER []",
		`{"action": "opened", "issue": ` + rest + `}`: "a/b#7 T B ann OWNER []",
		`{"title": "T", "body": "B", "author": {"id": "MDQ6", "login": "ann"}, "url": "https://example.com/a/b/issues/7",
		  "comments": [{"id": "IC_k", "author": {"login": "bob"}, "authorAssociation": "MEMBER", "body": "C"}]}`: "a/b#7 T B ann  [bob MEMBER C]",
		"":                                   "no title",
		`{"message": "Not Found"}`:           "no title",
		`{"title": 1}`:                       "not an issue in JSON",
		`{"title": "T", "pull_request": {}}`: "a pull request",
	} {
		thread, err := Parse([]byte(text))
		var comments []string
		for _, c := range thread.Comments {
			comments = append(comments, c.User.Login, c.Association, c.Body)
		}
		i := thread.Issue
		got := fmt.Sprintf("%s#%d %s %s %s %s %v", thread.Repository, i.Number, i.Title, i.Body, i.User.Login, thread.Association, comments)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
