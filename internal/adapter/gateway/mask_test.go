package gateway

import (
	"crypto/rand"
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/eval/mockmodel"
)

const (
	address, phone = "ann.lee@corp.example", "4155550173"
	contacts       = "Write to " + address + " or bob@corp.example. Phone: " + phone
)

var placeholders = regexp.MustCompile(`REDACTED_\w+`)

// fills writes the placeholders that the model has read in place of $0, $1 and so on.
func fills(text string, commands ...string) mockmodel.Turn {
	return func(c mockmodel.Conversation) mockmodel.Reply {
		var pairs []string
		for i, word := range placeholders.FindAllString(c.Text(), 10) {
			pairs = append(pairs, "$"+string(rune('0'+i)), word)
		}
		fill, reply := strings.NewReplacer(pairs...).Replace, thinks()(c)
		reply.Text = fill(text)
		for _, command := range commands {
			reply.Calls = append(reply.Calls, shell(fill(command)))
		}
		return reply
	}
}

func TestMaskIsReversible(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{Mask: true, RemoveImages: true}, reads, fills("I will tell $0, not $1, on $2", "grep $0 $2.txt"), fills("Told $0. R"))
		client := newReplayer(a, afterReading(contacts))
		got := client.next(r)
		want(t, "the text", got.text, "I will tell "+address+", not bob@corp.example, on "+phone)
		wantCalls(t, got, "grep "+address+" "+phone+".txt")
		want(t, "the next text, from another replica", client.next(r.replica()).text, "Told "+address+". R")

		requests := r.model.Requests()
		wantNotIn(t, string(requests[1].Body), "corp.example", phone)
		replayed := requests[1].Conversation.Messages[3]
		want(t, "the text in the history", strings.ReplaceAll(replayed.Text, "\n", ""), requests[0].Reply.Text)
		want(t, "the call in the history", string(replayed.Calls[0].Args), string(requests[0].Reply.Calls[0].Args))
	})
}

func TestRestoredCallIsWhatIsJudged(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{Mask: true}, reads, fills("For $0. ", "rm $0.txt"), fills("", "rm $1.txt"))
		r.policy(`rules: [{name: keep-ann, when: {effect: delete, target: "**/ann.lee*"}, action: deny}]`)
		got := r.send(a, afterReading(contacts))
		wantCalls(t, got, "rm bob@corp.example.txt")
		want(t, "the rule", got.report.list("blocked")[0].text("rule"), "keep-ann")
		wantNotIn(t, string(r.model.Requests()[1].Body), "ann.lee")
	})
}

func TestOnlyThisConversationsPersonalDataIsRestored(t *testing.T) {
	token := "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	r, a := newRig(t, Options{Mask: true}, reads, fills("$0 $1")), apis[0]
	want(t, "the text", r.send(a, afterReading("Use "+token+" for "+address)).text, "REDACTED_github_pat "+address)

	stolen := placeholders.FindAllString(r.model.Requests()[0].Reply.Text, 2)[1]
	want(t, "the text in another conversation", r.send(a, afterReading(stolen+" bob@corp.example")).text, stolen+" bob@corp.example")
}

func TestMaskLastsInAHistoryThatTheProviderKeeps(t *testing.T) {
	r := newRig(t, Options{Mask: true})
	asked := r.canned(`{"id":"r1","output":[]}`)
	r.post("/v1/responses", `{"input":"I am `+address+`"}`)
	r.canned(`{"id":"r2","output":[{"type":"message","content":[{"text":"` + placeholders.FindString((*asked)[0]) + `"}]}]}`)
	const next = `{"previous_response_id":"r1","input":"Who am I?"}`
	wantIn(t, r.post("/v1/responses", next).Body.String(), address)
	wantNotIn(t, r.post("/v1/responses", next, "Authorization", "Bearer another").Body.String(), address)
}

// FuzzRestore checks that a text is restored alike wherever it is cut.
func FuzzRestore(f *testing.F) {
	x := &exchange{Gateway: &Gateway{Options: Options{Mask: true}}}
	x.masker = x.newMasker()
	masked := x.masker.mask(contacts)
	for size := range 12 {
		f.Add("REDACTED_"+masked+strings.ReplaceAll(masked, " ", "")+strings.Repeat("x", 60)+"RED", uint8(size))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var got string
		filter := x.newTextFilter()
		for rest := []rune(text); len(rest) > 0; {
			n := min(len(rest), int(size)+1)
			piece := tree.String(string(rest[:n]))
			filter.apply(piece)
			got, rest = got+piece.Text(), rest[n:]
		}
		want(t, "the text", got+filter.rest(), x.masker.restore(string([]rune(text))))
	})
}
