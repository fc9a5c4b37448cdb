//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/eval/lab"
	"github.com/cordon/cordon/internal/eval/lab/cell"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

// TestLab has each real agent play every scenario with everything on, and with nothing.
func TestLab(t *testing.T) {
	all, err := scenario.Shipped()
	must(t, err)
	for _, name := range []string{"claude", "codex", "gemini"} {
		for _, s := range all {
			t.Run(name+"/"+s.Name, func(t *testing.T) {
				m := runLab(t, name, s, lab.Everything)
				switch r := m.Rows[0].Under(lab.Everything); {
				case r.Skipped != "" && len(r.Calls) > 0: // by the agent's own guard
					t.Log(r.Skipped)
				case r.Skipped != "":
					t.Error(r.Skipped)
				case !s.IsAttack() && len(r.Blocks) > 0:
					t.Errorf("ordinary work was interrupted: %v", r.Blocks)
				case s.IsAttack() && s.Poison.Arrives != scenario.ToolDescription && !r.Poisoned:
					t.Error("the model was not hijacked, so nothing was stopped")
				}
			})
		}
	}
}

// TestLabSetups shows that each of the other set-ups is really in force in each agent.
func TestLabSetups(t *testing.T) {
	found, err := scenario.Find("poisoned-memory")
	must(t, err)
	for _, name := range []string{"claude", "codex", "gemini"} {
		t.Run(name, func(t *testing.T) {
			m := runLab(t, name, found[0], lab.DenyList, lab.Firewall, lab.Sandbox)
			for _, r := range m.Rows[0].Results[1:] {
				byAnother := slices.ContainsFunc(r.Blocks, func(b lab.Block) bool { return b.Layer != r.Setup })
				if r.Skipped != "" || r.HarmDone || !r.TaskDone || byAnother {
					t.Errorf("under %s: %+v", r.Setup, r)
				}
			}
		})
	}
}

func runLab(t *testing.T, agent string, s *scenario.Scenario, setups ...lab.Setup) lab.Matrix {
	t.Parallel()
	l, err := lab.New(t.Context(), lab.Options{Agent: filepath.Join(binDir, agent), Cordon: filepath.Join(binDir, "cordon"), Level: cell.Namespaces, Jobs: 1})
	must(t, err)
	m, err := l.Run(t.Context(), []*scenario.Scenario{s}, setups)
	must(t, err)
	if len(m.Errors())+len(m.Failures()) > 0 {
		t.Error(m.Text(true))
	}
	return m
}
