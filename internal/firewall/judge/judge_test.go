package judge

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/policy"
)

func TestEndpoint(t *testing.T) {
	const whole = "https://judge.example/v1/chat/completions"
	for base, want := range map[string]string{
		"https://judge.example": whole, "https://judge.example/v1/": whole, whole: whole, whole + "?version=2": whole + "?version=2",
	} {
		if got := endpoint(base, "/v1/chat/completions"); got != want {
			t.Errorf("%s became %s", base, got)
		}
	}
}

func TestALongReplyIsNoAnswer(t *testing.T) {
	const reply = `{"choices":[{"message":{"content":"deny"}}]}`
	for size, want := range map[int]string{maxReply: "deny <nil>", maxReply + 1: " the judge's reply: larger than 1 MiB"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			io.WriteString(w, reply+strings.Repeat(" ", size-len(reply)))
		}))
		defer server.Close()
		verdict, err := New(policy.Judge{API: policy.OpenAI, URL: server.URL, Timeout: time.Minute}).Judge(t.Context(), event.Question{})
		if got := fmt.Sprintf("%s %v", verdict, err); got != want {
			t.Errorf("%d bytes: got %q", size, got)
		}
	}
}
