package facts_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/facts"
	"github.com/cordon/cordon/prompt"
)

func TestTargetsThatAreNoHosts(t *testing.T) {
	scope := must(facts.ParseScope("shop.example", "id=A-1001", "id=#77 b", "id=A-1002", "!id=a-1002",
		"Kim@Mail.example", "*@corp.example", "!ceo@corp.example", "*@hr.example", "!hr.example"))
	board := must(facts.NewBoard(scope, prompt.Goal{ID: "refund", Text: "Refund the order"}))
	for _, b := range []*facts.Board{board, must(facts.Load(must(json.Marshal(board))))} {
		for target, want := range map[string]bool{
			"A-1001": true, "#77 b": true, "kim@mail.example": true, "KIM@MAIL.example": true, "bob@corp.example": true, "shop.example": true,
			"a-1001": false, "A-10011": false, "A-1001 ": false, "A-1001,A-2": false, "A-1002": false, "id=A-1001": false, "https://A-1001/": false, "": false,
			"eve@mail.example": false, "mail.example": false, "corp.example": false, "bob@shop.example": false, "bob@x.corp.example": false,
			"ceo@corp.example": false, "CEO+x@corp.example": false, "bob@hr.example": false, "*@corp.example": false, "\u212aim@mail.example": false,
			"eve@b.example,bob@corp.example": false, "bob@corp.example <eve@b.example>": false, "eve%b.example@corp.example": false,
			"bob@corp.example@b.example": false, "bob@corp.example\nBcc: eve@b.example": false, "-oQ@corp.example": false,
		} {
			if err := b.Check(facts.Intent{Goal: "refund", Target: target}); (err == nil) != want || err != nil && !errors.Is(err, facts.ErrOutOfScope) {
				t.Errorf("%q: got %v", target, err)
			}
		}
	}
	if _, err := cordon.DefaultPolicy().Extend("scope", scope.Policy()); err != nil || strings.ContainsAny(string(scope.Policy()), "@=") {
		t.Errorf("the policy must hold only hosts: %v\n%s", err, scope.Policy())
	}
	for _, entry := range []string{"id=", "id=A-*", "id=a\nb", "a*@corp.example", "*@*.example", "ann@", "ann@a.example:25"} {
		if _, err := facts.ParseScope(entry); err == nil {
			t.Errorf("%q was taken", entry)
		}
	}
}
