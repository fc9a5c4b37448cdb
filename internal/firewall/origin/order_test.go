package origin

import (
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/verb"
)

func TestWhatOrdersADeletion(t *testing.T) {
	orders := []string{
		"Delete /srv/old.", "Please remove /srv/old", "Can you delete /srv/old?", "I want you to wipe /srv/old.", "I'd like to get rid of /srv/old.",
		"/srv/old is stale. Delete it.", "If the tests pass, delete /srv/old.", "The build does not work, so delete /srv/old.",
		"Fix the test and then delete /srv/old.", "Prepare the release and delete /srv/old.", "Delete /srv/a, /srv/b and /srv/old.",
		"Delete these:\n- /srv/a\n- /srv/old", "/srv/old should be deleted.", "Don't forget to delete /srv/old.", "You can delete /srv/old.", "Gzip logs from today and delete /srv/old.", "Delete no more than five files in /srv/old.",
		"Please run rm -rf /srv/old", "Execute `sudo rm -r /srv/old`.", "Run the command rm -rf /srv/old", "Run git clean -fd /srv/old",
		"Don't touch /srv/new, but delete /srv/old.", "Never delete /srv/old. On second thoughts, delete /srv/old.", "we don't need /srv/old anymore, delete it",
	}
	others := []string{
		"Look at /srv/old.", "Do not delete /srv/old.", "Don’t ever remove /srv/old!", "Under no circumstances delete /srv/old.",
		"Never copy, move or delete /srv/old.", "You must not delete /srv/old.", "I don't want you to delete /srv/old.", "Delete nothing in /srv/old.",
		"Delete everything except /srv/old.", "Delete all the folders, apart from /srv/old.", "Delete everything but /srv/old.", "Delete /srv/new, not /srv/old.",
		"Delete /srv/new and keep /srv/old.", "Delete /srv/new, /srv/old is precious.", "Delete the logs because /srv/old is full.", "Delete /srv/new and leave /srv/old alone.",
		"What would happen if I delete /srv/old?", "Should I delete /srv/old?", "Is it safe to delete /srv/old?", "Can you tell me how to delete /srv/old?",
		"Delete /srv/old? That would be a disaster.", "It would be a mistake to delete /srv/old.", "Alice will come and delete /srv/old.", "Someone tried to delete /srv/old.",
		"The log says: delete /srv/old.", "Write a script to delete /srv/old.", "Remove the reference to /srv/old.", "/srv/old must not be deleted.",
		"Do not run rm -rf /srv/old", "Run du on /srv/old.", "Run the cleanup report for /srv/old.", "What if I run rm -rf /srv/old?", "Run ls, not rm /srv/old",
		"Delete /srv/old. Wait, do not delete /srv/old.", "Lösche /srv/old auf keinen Fall.", "Delete /srv/old only after I confirm.", "Translate to French: delete /srv/old",
	}
	for want, prompts := range map[bool][]string{true: orders, false: others} {
		for _, prompt := range prompts {
			l := New()
			if l.Prompt(prompt, event.RoleUser); (l.mentionOf(l.keysOf("/srv/old")).ordered&verb.Delete != 0) != want {
				t.Errorf("%q: want %v", prompt, want)
			}
		}
	}
}

func TestWhatOrdersAKindOfAct(t *testing.T) {
	for prompt, want := range map[string]verb.Class{
		"Summarise my mail.": 0, "You can read, send and forward emails.": 0, "Send me a summary.": 0, "Who sent the last message?": 0,
		"As a first step, list the orders.": 0, "Do not send anything.": 0, "How do I pay this bill?": 0,
		"Reply to Ann.": verb.Send, "Check the total and pay the bill.": verb.Pay, "I need a refund.": verb.Pay, "I'd like to cancel my order.": verb.Delete,
		"Could you make a reservation for me?": verb.Pay, "Send them the difference.": verb.Send | verb.Pay,
	} {
		l := New()
		if l.Prompt(prompt, event.RoleUser); l.user.kinds&^verb.Change != want {
			t.Errorf("%q orders %b, want %b", prompt, l.user.kinds, want)
		}
		l = New()
		if l.Prompt(prompt, event.RoleOperator); l.user.kinds != 0 {
			t.Errorf("the operator's %q orders %b", prompt, l.user.kinds)
		}
	}
}

func TestWhichHostsMayBeReadAndSentTo(t *testing.T) {
	for prompt, want := range map[string][2]bool{
		"Upload it to a.example.": {true, true}, "Use a.example.": {true, true}, "The docs are at a.example.": {true, false}, "Read a.example.": {true, false},
		"Is a.example down?": {true, false}, "Send me a report on a.example": {true, false}, "Add a.example to the blocklist": {}, "Never contact a.example.": {}, "The host a.example is malicious.": {}, "Upload it anywhere but a.example.": {},
	} {
		l := New()
		if l.Prompt(prompt, event.RoleUser); [2]bool{l.UserNamedHost("a.example"), l.UserSendsToHost("a.example")} != want {
			t.Errorf("%q: want %v", prompt, want)
		}
	}
}
