package github

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
)

// An agent that works from an approved copy of a thread must not read the live one, which its author
// can edit. Lists and searches include it too, but the agent needs those to find duplicates, so the
// thread's text is removed from every response.

const (
	withheldText = "[withheld by Cordon: use the copy in your prompt]"
	// addressAlias adds the URL wherever a query asks for text, to tell which thread the text is from.
	addressAlias = "cordonAddress"
)

var errWithheld = errors.New("the live text of this thread is withheld: use the copy in your prompt")

func isText(field string) bool {
	return strings.HasPrefix(field, "title") || strings.HasPrefix(field, "body")
}

func (s *Repository) isWithheldPath(u *url.URL) bool {
	kind, rest, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	return s.withheld != 0 && (kind == "issues" || kind == "pulls") && (s.startsWithheld(rest) || strings.HasPrefix(rest, "events"))
}

func (s *Repository) startsWithheld(text string) bool {
	text = strings.TrimLeft(text, "+ ")
	number, _ := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))])
	return number == s.withheld
}

// isWithheldAddress reports whether a web address is the thread's, or that of a comment in it.
func (s *Repository) isWithheldAddress(address string) bool {
	segments := strings.Split(address, "/")
	for i := 1; i < len(segments); i++ {
		if (segments[i-1] == "issues" || segments[i-1] == "pull") && s.startsWithheld(segments[i]) {
			return true
		}
	}
	return false
}

func askForAddresses(document *ast.QueryDocument) {
	addAddress(&document.Operations[0].SelectionSet)
	for _, fragment := range document.Fragments {
		addAddress(&fragment.SelectionSet)
	}
}

func addAddress(selections *ast.SelectionSet) {
	asksForText := false
	for _, selection := range *selections {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			addAddress(&s.SelectionSet)
		case *ast.Field:
			asksForText = asksForText || isText(s.Name)
			if s.Name != "issueTemplates" && s.Name != "pullRequestTemplates" { // these have text and no address
				addAddress(&s.SelectionSet)
			}
		}
	}
	if asksForText {
		*selections = append(*selections, &ast.Field{Alias: addressAlias, Name: "url"})
	}
}

// redactor returns the Permit.Rewrite for a GraphQL response of this shape, or for a REST response if
// query is nil. It returns nil if nothing is withheld.
func (s *Repository) redactor(query *replyShape) func([]byte) ([]byte, error) {
	if s.withheld == 0 {
		return nil
	}
	return func(body []byte) ([]byte, error) {
		var reply any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		if decoder.Decode(&reply) != nil {
			return nil, errors.New("its reply is not JSON of a size that can be checked")
		}
		s.withhold(reply, &replyShape{children: map[string]*replyShape{"data": query}})
		return json.Marshal(reply)
	}
}

func (s *Repository) withhold(value any, at *replyShape) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			s.withhold(item, at)
		}
	case object:
		withheld := slices.ContainsFunc([]string{addressAlias, "html_url"}, func(key string) bool {
			address, _ := value[key].(string)
			return s.isWithheldAddress(address)
		})
		delete(value, addressAlias)
		for key, member := range value {
			field, below := key, (*replyShape)(nil)
			if at != nil && at.children[key] != nil {
				field, below = at.children[key].field, at.children[key]
			}
			switch {
			case withheld && isText(field):
				value[key] = withheldText
			case withheld && field == "text_matches":
				delete(value, key)
			default:
				s.withhold(member, below)
			}
		}
	}
}
