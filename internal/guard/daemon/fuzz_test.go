package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/guard"
)

type keeper struct{ got []guard.Request }

func (k *keeper) Inspect(_ context.Context, req guard.Request) (guard.Reply, error) {
	k.got = append(k.got, req)
	return guard.Reply{}, nil
}

// FuzzProtocol checks that only the handler gives a reply, and that it is handed
// what a client would send for that same request.
func FuzzProtocol(f *testing.F) {
	const opening = `{"protocol":1,"op":"inspect"}` + "\n"
	f.Add(opening + `{"session":"s","events":[{"kind":"tool_call","tool":"Bash","args":{"command":"a <b"}}],"deadline":"2030-01-02T03:04:05Z"}`)
	f.Add(`{"op":"stop"}`)
	f.Add(`{"op":"status"}`)
	f.Fuzz(func(t *testing.T, message string) {
		var k keeper
		server := Server{load: newLoad(), Handler: &k}
		a, err := server.answerOne(t.Context(), strings.NewReader(message))
		if err != nil && strings.Contains(err.Error(), "a bug in Cordon:") || a.Retiring || (a.Reply != nil) != (len(k.got) == 1) {
			t.Fatalf("got %+v, %v after %d requests", a, err, len(k.got))
		}
		if a.Reply == nil {
			return
		}
		sent, err := appendLine([]byte(opening), k.got[0])
		if err != nil {
			return // a time that JSON cannot hold
		}
		if _, err := server.answerOne(t.Context(), bytes.NewReader(sent)); err != nil {
			t.Fatalf("%s: %v", sent, err)
		}
		first, _ := json.Marshal(k.got[0])
		if second, _ := json.Marshal(k.got[1]); !bytes.Equal(first, second) {
			t.Errorf("%s arrives as %s", first, second)
		}
	})
}
