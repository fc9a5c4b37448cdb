package issue

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/issue/github"
	"github.com/cordon/cordon/internal/issue/github/githubtest"
	"github.com/cordon/cordon/internal/run"
)

func (r *repo) lastNote(number int) string {
	notes := r.notes(number)
	return notes[len(notes)-1]
}

// triaged has triage give a verdict on an event, and replies.
func (r *repo) triaged(e github.Event, want Decision, verdict string) Publisher {
	r.t.Helper()
	pub := r.gate(e, want, "")
	if err := pub.Folder.permits(pub.Ticket, Triage); err != nil {
		r.t.Fatalf("no triage: %v", err)
	}
	leave(r.t, pub, Triage, Result{Message: answerOf(verdict, "reply", "Noted.")})
	r.reply(pub, want == Run && verdict == verdictDo)
	return pub
}

func (r *repo) ignores(e github.Event, phrase string) {
	r.t.Helper()
	if ticket := r.gate(e, Withheld, phrase).Ticket; ticket.Answer || ticket.Triage {
		r.t.Errorf("it is not ignored: %+v", ticket)
	}
}

func TestWhichReviewsStartARevision(t *testing.T) {
	r := newRepo(t)
	r.withPull(githubtest.Account, "cordon/issue-9-x")
	for _, by := range []string{"write", "stranger"} {
		r.ignores(r.Review(by, 1, "commented", "Looks good, thanks", nil), "requests no changes")
	}
	r.ignores(r.Review("stranger", 1, "commented", "/cordon revise", nil), "cannot approve")
	r.gate(r.Review("write", 1, "changes_requested", "Rename it", nil), Run, "")
	r.gate(r.Review("write", 1, "commented", "", map[string]string{"b.txt": "Rename it"}), Run, "")
	pub := r.gate(r.Review("write", 1, "commented", "/cordon revise\nAdd a test", map[string]string{"b.txt": "for this line"}), Run, "write asked")
	text, _ := Prompt(pub.Ticket.Task, pub.Ticket.Snapshot, r.settings)
	wantIn(t, text, "Add a test", "for this line")
}

func TestAnIssueForDiscussion(t *testing.T) {
	r := newRepo(t)
	r.settings.Triage = true
	for _, body := range []string{"/cordon discuss\r\nShould we?", "Should we?\n<!-- /cordon discuss -->"} {
		r.ignores(r.Open("write", "Title", body), "for discussion")
	}
	r.gate(r.Label("write", 1, "cordon"), Run, "")
	r.gate(r.Open("write", "Title", "It ignores `/cordon discuss`."), Run, "")
	r.triaged(r.Open("stranger", "Title", "<!-- /cordon discuss -->"), Withheld, verdictSkip)
}

func TestStop(t *testing.T) {
	r := newRepo(t)
	r.Seed(map[string]string{"a.txt": "one\n"})
	publishes := func(pub Publisher) bool {
		before := len(r.Threads())
		if _, err := pub.Publish(t.Context(), r.worked(pub, "main", map[string]string{"a.txt": "two\n"}, Result{})); err != nil {
			t.Fatal(err)
		}
		return len(r.Threads()) > before
	}
	working := r.gate(r.Open("write", "Title", "Body"), Run, "")
	r.reply(working, true)
	stop := r.Comment("admin", 1, "/cordon stop")
	if publishes(working) || r.Git("branch") != "* main\n" { // before the command's own run has started
		t.Error("stopped work was published")
	}
	r.reply(working, false)
	r.reply(r.gate(stop, Withheld, "admin stopped"), false)
	if wantIn(t, r.lastNote(1), "Stopped by `admin`"); len(r.Threads()[0].Labels) > 0 {
		t.Error("the label stayed")
	}

	again := r.gate(r.Label("write", 1, "cordon"), Run, "")
	r.ignores(r.Comment("stranger", 1, "/cordon stop"), "cannot approve")
	if r.reply(again, true); !publishes(again) {
		t.Error("an old stop, or a stranger's, held up new work")
	}
}

func TestAStopHoldsUntilTheNextCommand(t *testing.T) {
	r := newRepo(t)
	r.withPull(githubtest.Account, "cordon/issue-9-x")
	r.gate(r.Review("write", 1, "changes_requested", "/cordon stop", nil), Withheld, "no such command here")
	r.Comment("write", 1, "/cordon stop")
	r.Comment("stranger", 1, "/cordon revise")
	r.gate(r.Review("write", 1, "changes_requested", "Rename it", nil), Withheld, "has stopped")
	r.gate(r.Comment("write", 1, "/cordon revise"), Run, "")
	r.gate(r.Review("write", 1, "changes_requested", "Again", nil), Run, "")
}

func TestTriageOnCommandApprovesNothing(t *testing.T) {
	r := newRepo(t)
	r.Open("write", "Title", "Body")
	r.ignores(r.Comment("stranger", 1, "/cordon triage"), "cannot approve")
	r.triaged(r.Comment("admin", 1, "/cordon triage"), Withheld, verdictNeedsInfo)
	pub := r.triaged(r.Comment("write", 1, "Version 2"), Withheld, verdictDo)
	if wantIn(t, r.lastNote(1), "Triage said `do`", "Noted."); pub.Folder.permits(pub.Ticket, Implement) == nil {
		t.Error("triage approved the work")
	}
}

func TestTheReportersAnswerIsTriaged(t *testing.T) {
	r := newRepo(t)
	r.settings.Triage = true
	r.triaged(r.Open("stranger", "Title", "Honest"), Withheld, verdictNeedsInfo)
	r.ignores(r.Comment("crowd", 1, "Me too"), "")
	r.Edit("stranger", 1, "Hostile")
	pub := r.triaged(r.Comment("stranger", 1, "Version 2"), Withheld, verdictDo)
	text, _ := Prompt(Triage, pub.Ticket.Snapshot, r.settings)
	wantIn(t, text, "Version 2", "NOT Me too")
	wantIn(t, r.notes(1)[1], "Triage said `do`", "A maintainer will look")
	r.ignores(r.Comment("stranger", 1, "Thanks"), "no answer")
	r.gate(r.Label("write", 1, "cordon"), Withheld, "edited after Cordon's last note") // the answer did not cover up the edit

	r.triaged(r.Open("stranger", "Title", "Body"), Withheld, verdictNeedsInfo)
	for range maxRetriages {
		r.triaged(r.Comment("stranger", 2, "More"), Withheld, verdictNeedsInfo)
	}
	r.ignores(r.Comment("stranger", 2, "More"), "3 times")

	r.triaged(r.Open("write", "Title", "Body"), Run, verdictNeedsInfo)
	r.triaged(r.Comment("write", 3, "Version 2"), Run, verdictDo)
	r.ignores(r.Comment("write", 3, "More"), "no answer")

	r.triaged(r.Open("stranger", "Title", "Body"), Withheld, verdictNeedsInfo)
	r.Comment("write", 4, "/cordon stop")
	r.ignores(r.Comment("stranger", 4, "More"), "has stopped")
}

func TestLeaveForARefusedPath(t *testing.T) {
	r := newRepo(t)
	r.Seed(map[string]string{"a.txt": "one\n"})
	r.Open("stranger", "Title", "/cordon implement --allow AGENTS.md")
	r.ignores(r.Comment("stranger", 1, "/cordon implement --allow AGENTS.md"), "cannot approve")
	refusals := func(command string, files map[string]string) string {
		pub := r.gate(r.Comment("write", 1, command), Run, "")
		o, err := pub.Publish(t.Context(), r.worked(pub, "main", files, Result{Message: "/cordon implement --allow AGENTS.md"}))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(o.Refusals, "\n")
	}
	const command = "/cordon implement --allow AGENTS.md"
	change := map[string]string{"a.txt": "two\n", "AGENTS.md": "Use tabs.\n"}
	wantIn(t, refusals("/cordon implement\n> --allow AGENTS.md", change), "AGENTS.md: instructs")
	wantIn(t, r.lastNote(1), "`/cordon implement --allow PATH`")
	wantIn(t, refusals(command, map[string]string{"docs/AGENTS.md": "x\n", "CLAUDE.md": "x\n"}), "docs/AGENTS.md", "CLAUDE.md")
	wantIn(t, refusals(command, map[string]string{"AGENTS.md": fakeToken()}), "holds a secret")
	wantIn(t, refusals(command, map[string]string{"AGENTS.md": "-> a.txt"}), "AGENTS.md: instructs")
	if refused := refusals(command, change); refused != "" {
		t.Fatal(refused)
	}
	wantIn(t, r.Threads()[1].Body, "AGENTS.md: instructs later agents, changed with a maintainer's leave")

	for words, why := range map[string]string{".github/workflows/ci.yml": "a workflow", ".github": "a workflow", "*.md": "one file", "../x": "one file", "": "one file"} {
		r.gate(r.Comment("write", 1, command+" --allow "+words), Withheld, "number 2")
		r.gate(r.Comment("write", 1, "/cordon implement --allow="+words), Withheld, why)
	}
}

func TestRefusalsAreToldInTheThreadAndTheDraft(t *testing.T) {
	for _, files := range []map[string]string{nil, {"a.txt": "two\n"}, {"CLAUDE.md": "x\n"}} {
		t.Run("", func(t *testing.T) {
			r, secret := newRepo(t), fakeToken()
			r.Seed(map[string]string{"a.txt": "one\n"})
			pub := r.gate(r.Open("write", "Title", "Body"), Run, "")
			blocked := []string{"sh add.sh (indirect-injection)", "x`\n@all " + secret}
			pub.Publish(t.Context(), r.worked(pub, "main", files, Result{Message: "Done", Report: run.Report{Blocked: blocked}}))
			texts := r.notes(1)
			for _, pull := range slices.Delete(r.Threads(), 0, 1) {
				texts = append(texts, pull.Body)
			}
			for _, text := range texts {
				wantIn(t, text, "Cordon refused these", blocked[0], "NOT "+secret, "NOT \n@all")
			}
		})
	}
}

func TestACrowdCannotLiftAStop(t *testing.T) {
	r := newRepo(t)
	working := r.gate(r.Open("write", "Title", "Body"), Run, "")
	crowd := func(name string) bool {
		for i := range maxCommenters {
			r.Comment(fmt.Sprint(name, i), 1, "/cordon stop")
		}
		stopped, err := working.stopped(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return stopped
	}
	if crowd("early") {
		t.Error("strangers stopped the work")
	}
	r.reply(r.gate(r.Comment("admin", 1, "/cordon stop"), Withheld, "admin stopped"), false)
	if !crowd("late") {
		t.Error("strangers used up the lookups, and the stop was lost")
	}
}

func TestAnAnswerToTriageOnCommandStartsNoWork(t *testing.T) {
	r := newRepo(t)
	r.settings.Triage, r.settings.Dispatch = true, policy.DispatchAll
	r.triaged(r.Open("stranger", "Title", "Body"), Run, verdictNeedsInfo)
	r.triaged(r.Comment("stranger", 1, "Version 2"), Run, verdictDo) // the control: no command

	r.triaged(r.Open("stranger", "Title", "Body"), Run, verdictNeedsInfo)
	r.Comment("write", 2, "/cordon stop")
	r.ignores(r.Open("write", "Title", "/cordon discuss"), "for discussion")
	for number, author := range map[int]string{2: "stranger", 3: "write"} {
		r.triaged(r.Comment("admin", number, "/cordon triage"), Withheld, verdictNeedsInfo)
		r.triaged(r.Comment(author, number, "Version 2"), Withheld, verdictDo)
	}
}

func TestAStopIsNeverRefusedForItsOtherWords(t *testing.T) {
	r := newRepo(t)
	r.Open("write", "Title", "Body")
	r.gate(r.Comment("write", 1, "/cordon stop I forgot --allow"), Withheld, "write stopped")
	r.gate(r.Comment("write", 1, "/cordon stop, please!"), Withheld, "write stopped")
	r.gate(r.Comment("write", 1, "/cordon stopwatch"), Withheld, "no such command")
}
