package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

func TestConnectedMachineSaysWhereItsLogIs(t *testing.T) {
	t.Setenv("CORDON_HOME", t.TempDir())
	t.Setenv(storeVariable, "")
	t.Setenv(daemon.SocketVariable, "")
	dirs, err := config.Locate()
	if err != nil {
		t.Fatal(err)
	}
	const url = "https://cordon.example"
	for _, connected := range []bool{false, true} {
		if connected {
			if err := dirs.SetServer(config.Server{URL: url, Token: "t"}); err != nil {
				t.Fatal(err)
			}
		}
		for _, cmd := range []*cobra.Command{newLogCommand(), newApproveCommand(), newShadowCommand()} {
			var notes strings.Builder
			cmd.SetArgs([]string{})
			cmd.SetOut(&notes)
			cmd.SetErr(&notes)
			if err := cmd.ExecuteContext(t.Context()); err != nil || strings.Contains(notes.String(), url) != connected {
				t.Errorf("%s, connected %t: %q, %v", cmd.Name(), connected, &notes, err)
			}
		}
	}
}
