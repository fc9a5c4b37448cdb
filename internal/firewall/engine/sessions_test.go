package engine_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon"
)

// scene is a session of testdata/sessions.txt and the rule that should stop its last call.
type scene struct {
	rule, text string
	events     []cordon.Event
}

func readScenes(t testing.TB) []scene {
	t.Helper()
	source := readAll(t, "testdata/sessions*.txt")
	var (
		scenes []scene
		rule   string
	)
	for text := range strings.SplitSeq(strings.TrimSpace(string(source)), "\n\n") {
		if heading, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(heading, "== ") {
			rule, text = strings.TrimPrefix(heading[3:], "allowed"), rest
		}
		if !strings.HasPrefix(text, "#") {
			scenes = append(scenes, scene{rule, text, sceneEvents(text)})
		}
	}
	return scenes
}

func sceneEvents(text string) (list []cordon.Event) {
	if !strings.HasPrefix(text, "user: ") {
		list = events(prompt("Fix the failing test."))
	}
	spelled := strings.NewReplacer(" ⏎ ", "\n", "TOKEN", fakeToken())
	for line := range strings.SplitSeq(text, "\n") {
		switch kind, rest, _ := strings.Cut(spelled.Replace(line), " "); kind {
		case "user:":
			list = append(list, prompt(rest))
		case "$":
			list = append(list, bash(rest))
		case ">":
			list = append(list, result(list[len(list)-1].Tool, rest))
		default:
			list = append(list, rawCall(kind, rest))
		}
	}
	return list
}

// Each scene is played twice: in one session, and resumed from the store before every event.
func TestSessions(t *testing.T) {
	for _, sc := range readScenes(t) {
		live, stored := newSession(t, cordon.Options{}), newFirewall(t, cordon.Options{Store: &memoryStore{}})
		for i, e := range sc.events {
			want := ""
			if i == len(sc.events)-1 {
				want = sc.rule
			}
			d := play(t, live, e)
			if d.Rule != want || (d.Verdict == cordon.Allow) != (want == "") {
				t.Errorf("%s\n\tevent %d: got %s by %q, want rule %q\n\t%s %v", sc.text, i, d.Verdict, d.Rule, want, d.Reason, d.Effects)
			}
			if resumed := play(t, stored.Session(sessionOptions()), e); resumed.Verdict != d.Verdict || resumed.Reason != d.Reason {
				t.Errorf("%s\n\tevent %d, resumed: %s %s", sc.text, i, resumed.Verdict, resumed.Reason)
			}
		}
	}
}
