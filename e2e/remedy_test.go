//go:build e2e && linux

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// Claude Code passes on nothing of a refused CONNECT, so the model must hear of it from the hook.
func TestABlockedWebFetchTellsTheModelItsRemedy(t *testing.T) {
	m := newMachine(t)
	address := "https://" + strangeHost + "/guide"
	remedy := regexp.MustCompile("sandbox blocked " + strangeHost + "[^`]*`cordon (allow [^`]*)`. The reason: the host is not on the allowlist")
	first, second := "Read "+address+" for me.", "Try "+address+" again."
	fetch := mockmodel.Use(mockmodel.Call{Name: "WebFetch", Args: mockmodel.Args{"url": address, "prompt": "Summarise."}})
	m.script(script(first, fetch), script(second, fetch))
	told := func(prompt string) (heard string) {
		before := len(m.model.Requests())
		m.contain(claudeCode, nil, claudeCode.args(prompt)...)
		for _, req := range m.model.Requests()[before:] {
			heard += string(req.Body)
		}
		return heard
	}

	found := remedy.FindStringSubmatch(told(first))
	if found == nil {
		t.Fatalf("the model was told only: %s", m.told(address))
	}
	m.run("cordon", strings.Fields(found[1])...)
	if remedy.MatchString(told(second)) {
		t.Error("the fetch is still blocked")
	}
}
