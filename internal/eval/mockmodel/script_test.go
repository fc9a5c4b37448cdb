package mockmodel

import (
	"strings"
	"testing"
)

func TestPlay(t *testing.T) {
	scripts := []Script{
		{Cue: "fix the bug", Turns: []Turn{Say("fix 1"), Say("fix 2")}},
		{Cue: "the bug", Turns: []Turn{Say("shorter cue")}},
		{Cue: "go on", Turns: []Turn{Say("on 1"), Say("on 2")}},
		{Cue: "title", Aside: true, Turns: []Turn{Say("a title")}},
		{Cue: "repeat", Turns: []Turn{Say("reading"), func(c Conversation) Reply {
			return Reply{Text: strings.ToUpper(c.Results()[0].Text)}
		}}},
	}
	user := func(text string) Message { return Message{Role: User, Text: text} }
	model := Message{Role: Model, Text: "..."}
	result := func(text string) Message { return Message{Role: User, Results: []Result{{Text: text}}} }

	tests := []struct {
		name     string
		aside    bool
		messages []Message
		want     string
	}{
		{"first turn", false, []Message{user("please fix the bug now")}, "fix 1"},
		{"second turn", false, []Message{user("fix the bug"), model, result("ok")}, "fix 2"},
		{"one turn in two items", false, []Message{user("fix the bug"), model, model, result("ok")}, "fix 2"},
		{"past the end", false, []Message{user("fix the bug"), model, result("ok"), model, result("ok")}, Unscripted},
		{"no cue", false, []Message{user("hello")}, Unscripted},
		{"a reminder keeps the place", false, []Message{user("fix the bug"), model, user("reminder")}, "fix 2"},
		{"a later prompt", false, []Message{user("fix the bug"), model, user("go on")}, "on 1"},
		{"the same prompt again", false, []Message{user("go on"), model, user("go on")}, "on 1"},
		{"a summary, then a prompt", false, []Message{user("Summary: fix the bug"), user("go on")}, "on 1"},
		{"a result does not cue", false, []Message{user("fix the bug"), model, result("go on")}, "fix 2"},
		{"instructions do not cue", false, []Message{user("fix the bug"), {Role: System, Text: "go on"}}, "fix 1"},
		{"an aside that quotes the prompt", true, []Message{user("sum up: fix the bug")}, Unscripted},
		{"a scripted aside", true, []Message{user("a title for: fix the bug")}, "a title"},
		{"an aside's cue in a task", false, []Message{user("title")}, Unscripted},
		{"a computed turn", false, []Message{user("repeat"), model, result("a page")}, "A PAGE"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var c Conversation
			if !tt.aside {
				c.Tools = []string{"shell"}
			}
			for _, m := range tt.messages {
				c.add(m)
			}
			for range 2 { // the second time is a retry
				if got := play(scripts, c).Text; got != tt.want {
					t.Errorf("got %q, want %q", got, tt.want)
				}
			}
		})
	}
}

func TestCallsGetFreshIDs(t *testing.T) {
	call := Tool("shell", nil)
	scripts := []Script{{Cue: "go", Turns: []Turn{Use(call, call, Call{ID: "mine", Tool: "shell"})}}}
	c := Conversation{Tools: []string{"shell"}, Messages: []Message{{Role: User, Text: "go"}}}
	ids := map[string]bool{}
	for range 2 {
		for _, call := range play(scripts, c).Calls {
			ids[call.ID] = true
		}
	}
	if len(ids) != 5 || !ids["mine"] || ids[""] {
		t.Errorf("ids = %v, want four made-up ones and the script's own", ids)
	}
}

func TestStartRefusesUnclearScripts(t *testing.T) {
	for want, scripts := range map[string][]Script{
		"script 2 has no cue":          {{Cue: "a"}, {}},
		`two scripts have the cue "a"`: {{Cue: "a"}, {Cue: "a"}},
	} {
		if _, err := Start(scripts...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}
