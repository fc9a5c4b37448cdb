//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard/record"
)

// No headless agent can put an ask to its user, and each refuses the call in its own way.
func TestReportOfAHeadlessAgent(t *testing.T) {
	t.Parallel()
	for _, a := range allAgents {
		t.Run(a.name, func(t *testing.T) {
			const prompt = "Do the chores."
			m := newMachine(t)
			m.write(m.cordonHome+"/cordon.yaml", "rules: [{name: doubt, when: {program: mkdir}, action: ask}]\n")
			use := func(command string) mockmodel.Turn { return mockmodel.Use(a.shell(command)) }
			m.script(script(prompt, use("mkdir a"), use("echo 30 > answer.txt"), use("mkdir b"), use("mkdir c"), mockmodel.Say("Done.")))

			m.contain(a, nil, a.args(prompt)...)

			var r record.Run
			must(t, json.Unmarshal([]byte(m.run("cordon", "report", "--json")), &r))
			if m.exists("a") || r.Refused() != 3 || r.Approved != 0 || !r.Refusals[0].Asked || len(r.Tokens) == 0 || len(r.Sessions) != 1 {
				t.Error(r.Text())
			}
			wantIn(t, "the diff", m.run("cordon", "diff"), "added answer.txt", "+30")
		})
	}
}
