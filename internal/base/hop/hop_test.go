package hop

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon/cordon/internal/base/hop/hoptest"
)

func TestMemoryIsShared(t *testing.T) {
	memory := &Memory{Limit: 10}
	read := func(s *Share, size int) error {
		_, err := io.ReadAll(s.Count(strings.NewReader(strings.Repeat("a", size))))
		return err
	}
	first, second := &Share{Of: memory}, &Share{Of: memory}
	if err := read(first, 6); err != nil {
		t.Fatal(err)
	}
	if err := read(second, 5); err != Full(10) {
		t.Errorf("past the limit: %v", err)
	}
	first.Release()
	if err := read(second, 10); err != nil {
		t.Errorf("after a release: %v", err)
	}
}

func TestOnlyAStalledWriteEndsAReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := make(chan error, 1)
		l := hoptest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w, finish := WithWriteTimeout(w)
			defer finish()
			io.WriteString(w, "early")
			err := http.NewResponseController(w).Flush()
			if err == nil {
				time.Sleep(2 * WriteTimeout)
				_, err = io.WriteString(w, "late")
			}
			ended <- err
		})
		const request = "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
		if said := hoptest.Ask(l.Dial(), request); !strings.Contains(said, "late") || <-ended != nil {
			t.Errorf("a client that reads got %q", said)
		}
		start := time.Now()
		io.WriteString(l.Dial(), request)
		if err := <-ended; err == nil || time.Since(start) != WriteTimeout {
			t.Errorf("with a client that does not: %v after %v", err, time.Since(start))
		}
	})
}
