package doctor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/guard/config"
)

func TestCheckState(t *testing.T) {
	for _, name := range []string{"cordon.db", "fingerprint.key"} {
		dirs := config.Dirs{State: filepath.Join(t.TempDir(), "state")}
		err := CheckState(t.Context(), dirs)
		if _, absent := os.Stat(dirs.State); err != nil || absent == nil {
			t.Fatalf("before first use: %v; the folder is made: %t", err, absent == nil)
		}
		if err := dirs.MakeState(); err != nil {
			t.Fatal(err)
		}
		if err := CheckState(t.Context(), dirs); err != nil {
			t.Fatalf("a sound folder: %v", err)
		}
		if err := os.WriteFile(filepath.Join(dirs.State, name), []byte(strings.Repeat("junk", 2048)), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := CheckState(t.Context(), dirs); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("with junk in %s: %v", name, err)
		}
	}
}
