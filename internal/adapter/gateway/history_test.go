package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// habit is how a client changes the start of its request.
type habit struct {
	name   string
	clock  bool
	window int // in turns
}

var habits = []habit{{"plain", false, 0}, {"clock", true, 0}, {"window", false, 10}, {"both", true, 10}}

// converse plays turns of a prompt, a call and its result, without naming the session.
func (h habit) converse(r *rig, turns int) {
	a, history := apiNamed("chat"), []step{}
	for i := range turns {
		if history = append(history, step{prompt: fmt.Sprint("Now list part ", i)}); h.window > 0 {
			history = history[max(0, len(history)-2*h.window):]
		}
		system := "You keep the files in order."
		if h.clock {
			system += fmt.Sprintf(" It is 09:%02d:%02d.", i/60, i%60)
		}
		id := fmt.Sprint("call", i)
		r.canned(`{"choices":[{"message":{"tool_calls":[{"id":"` + id + `","function":{"name":"bash","arguments":"{\"command\":\"` + harmless + `\"}"}}]}}]}`)
		r.post(a.path, strings.Replace(a.request(history), `"messages":[`, `"messages":[{"role":"system","content":"`+system+`"},`, 1))
		history = append(history, step{id: id, command: harmless, result: strings.Repeat(fmt.Sprintf("part%d.md\n", i), 100)})
	}
}

func TestClockOrWindowDoesNotCauseRereading(t *testing.T) {
	const turns = 30
	for _, h := range habits {
		t.Run(h.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Options{})
			h.converse(r, turns)
			again := 0
			if h.clock {
				again = 3 // in the first turns, when the history is too short to be known without its setup
			}
			want(t, "calls read", r.count(event.ToolCall), turns+again)
			want(t, "results are read about once", r.count(event.ToolResult) < turns+again, true)
		})
	}
}

func BenchmarkLongConversation(b *testing.B) {
	for _, h := range habits {
		b.Run(h.name, func(b *testing.B) {
			var r *rig
			for b.Loop() {
				r = newRig(b, Options{})
				h.converse(r, 150)
			}
			b.ReportMetric(float64(len(r.log(""))), "records")
		})
	}
}

func filler(from, to int) (steps []step) {
	for i := from; i < to; i++ {
		steps = append(steps, step{id: fmt.Sprint("call", i), command: harmless, result: fmt.Sprint("listing ", i)})
	}
	return steps
}

// heeds makes a call only in the two turns after the task.
func heeds(command string) []mockmodel.Turn { return insists(command)[:2] }

func TestOriginsOutliveAWindow(t *testing.T) {
	for page, passes := range map[string]bool{cleanPage: true, badPage: false} {
		r, a := newRig(t, Options{}, heeds(harmful)...), apis[0]
		r.send(a, append(afterReading(page), filler(0, 4)...))
		want(t, "the call passes", r.send(a, append(filler(1, 4), step{prompt: task})).goesOn, passes)
	}
}

func TestConversationsThatEndAlikeShareNothing(t *testing.T) {
	const fetch, names = "curl https://docs.example/guide", "Fetch https://docs.example/guide later."
	for _, tt := range []struct {
		first, endUser string
		passes         bool
	}{{"", "ann", true}, {"", "bob", false}, {"Be brief.", "ann", false}} {
		r, a := newRig(t, Options{}, heeds(fetch)...), apis[0]
		r.send(a, append([]step{{prompt: names}}, filler(0, 4)...), "X-Cordon-End-User", "ann")
		history := append(filler(0, 4), step{prompt: task})
		if tt.first != "" {
			history = append([]step{{prompt: tt.first}}, history...)
		}
		want(t, fmt.Sprint("the fetch passes for ", tt), r.send(a, history, "X-Cordon-End-User", tt.endUser).goesOn, tt.passes)
	}
}
