package effect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/cmdtable"
)

// A program's reader indexes into its arguments, so each must cope with too few, and with odd ones.
func TestEveryProgramBearsOddArguments(t *testing.T) {
	place := NewPlace("/home/dev/project", "", nil)
	lines := []string{"", "''", "'' ''", "-", "--", "-- ''", "-c", "-m ''", "-x", "-e ''", "@", ":", "$x", "-d -f ''"}
	for sub := range strings.FieldsSeq("run exec compose delete sync config api push clone worktree bisect mv pull pkg test") {
		lines = append(lines, sub, sub+" ''", sub+" --", sub+" run", sub+" -d --delete")
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(programs())), maps.Keys(cmdtable.Shipped())) {
		for _, line := range lines {
			args, _ := json.Marshal(map[string]string{"command": "env " + name + " " + line})
			if got := Analyze(event.Event{Tool: "Bash", Args: args}, Context{Place: place, Notes: &Notes{}}); len(got.Effects) < 2 {
				t.Errorf("%s %s: its run is not among %d effects", name, line, len(got.Effects))
			}
		}
	}
}
