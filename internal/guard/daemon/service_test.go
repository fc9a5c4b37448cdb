package daemon

import (
	"os"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/guard/config"
)

func TestServiceRereadsAPolicyThatIsTooOld(t *testing.T) {
	s := &Service{Dirs: config.Dirs{Config: t.TempDir(), State: t.TempDir()}}
	must(t, s.Refresh(t.Context()))
	must(t, os.WriteFile(s.Dirs.UserFile(), []byte(patient), 0o600))
	if recent, fresh := s.files(time.Hour), s.files(0); len(recent) != 0 || len(fresh) != 1 {
		t.Errorf("got %v, and then %v", recent, fresh)
	}
}
