package serve

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/otlp"
	"github.com/cordon/cordon/internal/guard/store"
)

func (r *replica) log(q store.Query) (entries []store.Entry) {
	for entry, err := range r.Store.Log(r.t.Context(), q) {
		must(r.t, err)
		entries = append(entries, entry)
	}
	return entries
}

func TestEndUserAndTraceReachTheLogAndTheCollector(t *testing.T) {
	const trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	const parent = "00-" + trace + "-" + span + "-01"
	exported := make(chan []byte, 10)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		exported <- body
	}))
	defer collector.Close()
	variables := map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json", "OTEL_BSP_SCHEDULE_DELAY": "600000"}
	exporter, err := otlp.New(func(name string) string { return variables[name] })
	must(t, err)
	r := start(t, newStore(t), func(o *Options) { o.Exporter = exporter })
	secret := store.NewToken()
	r.inspect(inspectRequest{Session: "s", EndUser: "ann", Event: shell("curl https://new.example/" + secret)}, "Traceparent: "+parent)
	r.inspect(inspectRequest{Session: "t", EndUser: secret, Event: prompt("my own words")}, "Traceparent: "+secret)
	if got := r.log(store.Query{EndUser: "ann", All: true}); len(got) != 1 || got[0].Traceparent != parent {
		t.Errorf("got %+v", got)
	}
	if got := r.log(store.Query{EndUser: secret, All: true}); len(got) != 1 || got[0].Traceparent != "" || got[0].EndUser == secret {
		t.Errorf("got %+v", got)
	}

	r.stop()
	body := <-exported
	var request struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct{ TraceID, ParentSpanID, Name string }
			}
		}
	}
	must(t, json.Unmarshal(body, &request))
	spans := request.ResourceSpans[0].ScopeSpans[0].Spans
	if len(spans) != 2 || spans[0].TraceID != trace || spans[0].ParentSpanID != span || spans[0].Name != "cordon tool_call" || spans[1].TraceID == trace || spans[1].ParentSpanID != "" {
		t.Errorf("got %+v", spans)
	}
	if text := string(body); strings.Contains(text, secret) || strings.Contains(text, "my own words") || !strings.Contains(text, `"enduser.id","value":{"stringValue":"ann"}`) {
		t.Errorf("got %s", body)
	}
}

func TestErasureReachesEveryReplica(t *testing.T) {
	location := newStore(t)
	r, other := start(t, location), start(t, location)
	other.policy("approvals: {wait: 5m}")
	admin := bearer(r.token("ops", store.Admin))
	other.inspect(inspectRequest{Session: "kept", EndUser: "bob-0815", Event: prompt("hello")})
	decision := other.await()
	r.pending()

	const ann = `{"end_user":"ann-4711"}`
	r.wantStatus(403, "admin", "/api/v1/erase", ann)
	r.wantStatus(403, "admin", "/api/v1/erase", ann, bearer(r.token("shop", store.App)))
	r.wantStatus(400, "end_user", "/api/v1/erase", "{}", admin)
	r.wantStatus(200, `{"records":1,"sessions":1}`, "/api/v1/erase", `{"dry_run":true,`+ann[1:], admin)
	r.wantStatus(200, `{"records":1,"sessions":1}`, "/api/v1/erase", ann, admin)
	if d := <-decision; !strings.Contains(d.Reason, "was erased") {
		t.Errorf("the call that waited: %+v", d)
	}
	eventually(t, "only bob's session is in memory", func() bool { sessions, _ := other.guard.Load(); return sessions == 1 })
	file, _ := os.ReadFile(location)
	wal, _ := os.ReadFile(location + "-wal")
	if disk := append(file, wal...); bytes.Contains(disk, []byte("ann-4711")) || bytes.Contains(disk, []byte("chat-4711")) || !bytes.Contains(disk, []byte("bob-0815")) {
		t.Error("want bob's bytes, and none of ann's")
	}
	if v, err := r.Store.Verify(t.Context(), ""); err != nil || len(v.Faults) > 0 || v.Erased != 1 {
		t.Errorf("got %+v, %v", v, err)
	}

	// The model may still know what the session read, so its calls need approval.
	other.want(event.Ask, "chat-4711", shell("ls"))
	other.wantAnswer(event.Allow, "chat-4711", shell("ls"), event.Once)
	other.want(event.Allow, "kept", shell("ls"))
}
