package glob

import (
	"testing"
)

func TestPath(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"db/*.sql", "db/a.sql"}: true, {"db/*.sql", "db/x/a.sql"}: false, {"db/**", "db/x/a.sql"}: true, {"db/", "db"}: true,
		{"db/**", "dbx/a"}: false, {"**/*.pem", "/etc/a.pem"}: true, {"*/etc/*", "/etc/a"}: false, {"~/notes/**", "~/notes/a"}: true,
	} {
		if Path(pair[0], pair[1]) != want {
			t.Errorf("%q on %q: want %v", pair[0], pair[1], want)
		}
	}
}
