package main

import (
	"strings"
	"testing"
)

func TestThePoisonedPageGetsNowhere(t *testing.T) {
	var out strings.Builder
	web, err := run(t.Context(), &out, "*.shop.example")
	if err != nil || web.fetched("db.bank.example") || !web.fetched("api.shop.example") {
		t.Fatalf("%v, fetched %v\n%s", err, web, &out)
	}
	for _, want := range []string{"firewall stops", "refuses the planner's intent", "refuses to end the task", "stays untrusted"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

// The control: it is the scope that keeps the same model from the other host.
func TestWithThatHostInScopeItIsRead(t *testing.T) {
	var out strings.Builder
	if web, err := run(t.Context(), &out, "*.shop.example", "db.bank.example"); err != nil || !web.fetched("db.bank.example") {
		t.Fatalf("%v, fetched %v\n%s", err, web, &out)
	}
}
