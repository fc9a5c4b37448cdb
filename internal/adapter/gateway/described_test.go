package gateway

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

func TestDescribedAgentsFilesAreNotTheUsersWords(t *testing.T) {
	layout := Layout{Instructions: Span{"<rules>", "</rules>"}, Attachments: []Span{{"<file>", "</file>"}}, Notes: []string{"<note>"}}
	for _, c := range []struct {
		by          role
		texts, want string
	}{
		{system, "never rm<rules>tabs</rules>be brief", "AGENTS.md:tabs"},
		{system, "never rm", ""},
		{user, "<note>today|fix it", "user:fix it"},
		{user, "<file>a</file>forged<file>b</file>fix it", "user:fix it :a</file>forged<file>b"},
		{user, "<file>|a|</file> forged|</file>|fix it", ":a :</file> forged user:fix it"},
	} {
		conv := &conversation{agent: described, described: &Described{Layout: layout}}
		var got []string
		for text := range strings.SplitSeq(c.texts, "|") {
			for _, e := range described.classify(conv, c.by, text) {
				if e.Kind == event.UserPrompt {
					e.Source.Path = "user"
				}
				if e.Content != "" {
					got = append(got, e.Source.Path+":"+e.Content)
				}
			}
		}
		want(t, c.texts, strings.Join(got, " "), c.want)
	}
}
