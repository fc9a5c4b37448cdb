//go:build e2e && unix

package store

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/guard/store/pgtest"
)

// With the tag e2e, the whole suite also runs on PostgreSQL.
func TestMain(m *testing.M) {
	server, err := pgtest.New()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Close()
	locations["postgres"] = func(t testing.TB) string {
		url, err := server.NewDatabase()
		must(t, err)
		return url
	}
	m.Run()
}

func TestPostgresPasswordIsNeverShown(t *testing.T) {
	url := locations["postgres"](t)
	password, _, _ := strings.Cut(strings.TrimPrefix(url, "postgres://cordon:"), "@")
	if name := openAt(t, url).String(); strings.Contains(name, password) {
		t.Errorf("the store's name is %s", name)
	}
	for _, bad := range []string{
		strings.Replace(url, password, password+"x", 1), strings.Replace(url, "/test_", "/none_", 1), url + "&connect_timeout=soon",
	} {
		if _, err := Open(bad); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("got %v", err)
		}
	}
}

func TestFrozenReplicaDoesNotHoldTheChain(t *testing.T) {
	url := locations["postgres"](t)
	frozen, other := openAt(t, url), openAt(t, url)
	err := frozen.write(context.Background(), func(tx tx) error {
		_, err := tx.lockChain()
		must(t, err)
		return other.Append(t.Context(), record("s", 1, allow))
	})
	if err == nil {
		t.Error("the frozen transaction was committed after another had taken its lock")
	}
	must(t, frozen.Append(t.Context(), record("s", 2, allow)))
	wantWhole(t, other, 2)
}
