package egress_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

// The server sends each piece only once the client has the one before, so a byte
// that waits in a buffer would stop both.
func TestDownloadsAreNotHeldBack(t *testing.T) {
	sizes := []int{1, 5000, 70_000, 1<<20 + 1, 3, 300_000}
	for _, sized := range []bool{false, true} {
		pieces, total := make(chan []byte), 0
		for _, size := range sizes {
			total += size
		}
		w := lab.New(t, egress.Config{Rules: limited([]string{"GET"})}, func(w http.ResponseWriter, _ *http.Request) {
			if sized {
				w.Header().Set("Content-Length", strconv.Itoa(total))
			}
			for piece := range pieces {
				w.Write(piece)
				w.(http.Flusher).Flush()
			}
		})
		var body io.Reader
		for _, size := range sizes {
			sent, got := make([]byte, size), make([]byte, size)
			rand.Read(sent)
			go func() { pieces <- sent }()
			if body == nil {
				body = lab.Must(w.Client.Get("https://a.example/")).Body
			}
			if _, err := io.ReadFull(body, got); err != nil || !bytes.Equal(got, sent) {
				t.Fatalf("a piece of %d bytes: %v", size, err)
			}
		}
		close(pieces)
	}
}

// With secrets back to back, every TLS record ends within one.
func TestDownloadsAreMaskedThroughout(t *testing.T) {
	key := credential("api.example")
	const count = 20_000
	w := lab.New(t, egress.Config{Credentials: []egress.Credential{key}}, func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, strings.Repeat(key.Secret, count))
	})
	if got := w.Passes("GET https://api.example/", "X-Api-Key: "+key.Placeholder); got != strings.Repeat(key.Placeholder, count) {
		t.Errorf("%d bytes, with %d secrets", len(got), strings.Count(got, key.Secret))
	}
}
