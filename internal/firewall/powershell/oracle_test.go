//go:build e2e

package powershell

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// pwsh returns the PowerShell on PATH, or the one from e2e/install-powershell.sh.
func pwsh(t *testing.T) string {
	if found, err := exec.LookPath("pwsh"); err == nil {
		return found
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(cmp.Or(os.Getenv("CORDON_E2E_AGENTS"), filepath.Join(cache, "cordon-e2e")), "powershell", "bin", "pwsh")
}

func TestAgreesWithPowerShell(t *testing.T) {
	lines := slices.Concat(everyday(t))
	home := t.TempDir()
	file := filepath.Join(home, "lines.json")
	data, _ := json.Marshal(lines)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		t.Fatal(err)
	}
	program := pwsh(t)
	oracle := exec.CommandContext(t.Context(), program, "-NoProfile", "-NonInteractive", "-File", "testdata/oracle.ps1", file)
	oracle.Env = []string{
		"HOME=" + home, "PATH=" + os.Getenv("PATH"), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
		"DOTNET_ROOT=" + filepath.Join(program, "..", "..", "lib", "dotnet"), // where conda-forge's build has its runtime
	}
	oracle.Stderr = t.Output()
	out, err := oracle.Output()
	if err != nil {
		t.Fatalf("%v; run sh e2e/install-powershell.sh", err)
	}
	var results []struct {
		Valid    bool
		Commands [][]string
	}
	if err := json.Unmarshal(out, &results); err != nil || len(results) != len(lines) {
		t.Fatalf("%d results for %d lines: %v", len(results), len(lines), err)
	}
	for i, want := range results {
		script, err := parse(lines[i])
		if (err == nil) != want.Valid {
			t.Errorf("%s\n\tgot %v, but PowerShell finds it valid: %v", lines[i], err, want.Valid)
		} else if err == nil && !strings.HasPrefix(lines[i], "using ") { // which is read as a command that does nothing
			got := commandsIn(script)
			slices.SortFunc(got, slices.Compare)
			for _, words := range want.Commands {
				for j, word := range words {
					words[j] = strings.Map(plain, word)
				}
			}
			if slices.SortFunc(want.Commands, slices.Compare); !slices.EqualFunc(got, want.Commands, slices.Equal) {
				t.Errorf("%s\n\tgot  %q\n\twant %q", lines[i], got, want.Commands)
			}
		}
	}
	t.Logf("compared %d lines", len(lines))
}
