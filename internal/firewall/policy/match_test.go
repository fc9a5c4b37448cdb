package policy

import (
	"slices"
	"strconv"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
)

func TestATargetThatIsAHostMayBeTypedInAnyWay(t *testing.T) {
	contact := Subject{Effect: event.Effect{Kind: event.Send, Target: "wiki"}, Host: host.Address{Name: "wiki", Port: 443}}
	file := Subject{Effect: event.Effect{Kind: event.Write, Target: "wiki"}}
	for typed, isHost := range map[string]bool{"WIKI": true, "HTTPS://Wiki/": true, "wiki.:443": true, "wiki:80": false, "/wiki": false, "https://wiki/a": false} {
		denies := func(s Subject, source string) bool {
			p, err := new(Policy).Extend("f", []byte(source))
			if err != nil {
				t.Fatal(err)
			}
			return p.Evaluate(&s, nil) != nil
		}
		rule := "rules: {name: r, action: deny, reason: x, when: {target: " + strconv.Quote(typed) + "}}"
		exception := "rules: {name: r, action: deny, reason: x, when: {target: wiki}}\nexceptions: {rule: r, target: " + strconv.Quote(typed) + "}"
		if denies(contact, rule) != isHost || denies(contact, exception) == isHost || denies(file, rule) || !denies(file, exception) {
			t.Errorf("%s should match the host: %v, and never the file", typed, isHost)
		}
	}
}

func TestUnknownRules(t *testing.T) {
	p, err := Default().Extend("f", []byte("exceptions: [{rule: persistence, target: a}, {rule: Persistence, target: a}, {rule: Persistence, target: b}]"))
	if err != nil || !slices.Equal(p.UnknownRules(), []string{"Persistence"}) {
		t.Errorf("got %q, %v", p.UnknownRules(), err)
	}
}
