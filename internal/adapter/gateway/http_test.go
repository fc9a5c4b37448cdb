package gateway

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cordon/cordon/internal/eval/mockmodel"
	"github.com/cordon/cordon/internal/guard/store"
)

func TestErrorsAndHeadersPassUntouched(t *testing.T) {
	r, a := newRig(t, Options{}), apis[0]
	var sent *http.Request
	r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		sent = req
		response := replyOf(strings.NewReader(`{"error":"slow down"}`))
		response.StatusCode, response.Header = http.StatusTooManyRequests, http.Header{"Retry-After": {"7"}, "X-Should-Retry": {"true"}}
		return response, nil
	})
	got := r.post(a.path+"?beta=true", a.request(afterReading(cleanPage)), "Anthropic-Beta", "new-thing", "X-Cordon-Token", "ours")
	want(t, "status", got.Code, http.StatusTooManyRequests)
	want(t, "body", got.Body.String(), `{"error":"slow down"}`)
	want(t, "retry headers", got.Header().Get("Retry-After")+got.Header().Get("X-Should-Retry"), "7true")
	want(t, "URL", sent.URL.String(), r.model.URL+"/v1/messages?beta=true")
	want(t, "headers", sent.Header.Get("Anthropic-Beta")+sent.Header.Get("Authorization")+sent.Header.Get("X-Cordon-Token"), "new-thingBearer made-up")
}

func TestFailedSecondRequestStillEndsTheTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		r := newRig(t, Options{}, reads, mockmodel.Use(shell(harmful)))
		next := replyOf(strings.NewReader(r.recorded(a, afterReading(badPage))))
		r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
			response := next
			next = &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}
			return response, nil
		})
		got := r.send(a, afterReading(badPage))
		wantCalls(t, got)
		wantIn(t, got.text, "Cordon blocked")
	})
}

func compress(t *testing.T, coding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	if coding == "deflate" {
		w = zlib.NewWriter(&out)
	} else if coding == "zstd" {
		w, _ = zstd.NewWriter(&out)
	}
	io.WriteString(w, text)
	must(t, w.Close())
	return out.String()
}

func TestCompressedBodies(t *testing.T) {
	for _, coding := range []string{"gzip", "deflate", "zstd"} {
		for _, a := range apis[:2] {
			r := newRig(t, Options{}, reads, sayAndUse("", harmful, harmless))
			r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
				w := httptest.NewRecorder()
				r.model.ServeHTTP(w, req)
				response := replyOf(strings.NewReader(compress(t, coding, w.Body.String())))
				response.Header.Set("Content-Encoding", coding)
				return response, nil
			})
			got := r.post(a.path, compress(t, coding, a.request(afterReading(badPage))), "Content-Encoding", coding)
			want(t, "the reply's coding", got.Header().Get("Content-Encoding"), "")
			wantCalls(t, a.read(t, got.Body.Bytes()), harmless)
		}
	}
}

func TestWhatCannotBeInspected(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		path, body string
		header     []string
		status     int
		message    string
	}{
		{"/v1/messages", `{"messages":[`, nil, 400, "not JSON"},
		{"/v1/messages", `{"messages":[],"messages":[]}`, nil, 400, "duplicate"},
		{"/v1/messages", `[]`, nil, 400, "not a JSON object"},
		{"/v1/messages", strings.Repeat("[", 1<<20), nil, 400, "500 levels"},
		{"/v1/messages", "x", []string{"Content-Encoding", "br"}, 415, "coding"},
		{"/v1/messages", "x", []string{"Content-Encoding", "gzip"}, 400, "cannot be read"},
		{"/v1/messages", compress(t, "zstd", strings.Repeat(" ", maxBody+1)), []string{"Content-Encoding", "zstd"}, 413, "64 MiB"},
		{"/v1/messages", "\x28\xb5\x2f\xfd\x00\x70\x11\x00\x00{}", []string{"Content-Encoding", "zstd"}, 400, "window size"}, // of 16 MiB
		{"/v1/messages/batches", "{}", nil, 403, "cannot judge"},
		{"/v1/publishers/mistralai/models/m:streamRawPredict", "{}", nil, 403, "cannot judge"},
		{"/v1/responses/r1/cancel", "{}", nil, 403, "cannot judge"},
		{"/v1/audio/speech", "{}", nil, 404, "mock model"}, // passed on
	} {
		r := newRig(t, Options{})
		got := r.post(tt.path, tt.body, tt.header...)
		want(t, tt.message+": status", got.Code, tt.status)
		wantIn(t, got.Body.String(), tt.message)
		want(t, tt.message+": passed on", len(r.model.Requests()) > 0, tt.status == 404)
		if logged := r.log(store.Undecided); len(logged) != 1 || !strings.HasPrefix(logged[0].Decision.Reason, "not inspected") {
			t.Errorf("%s: logged %+v", tt.message, logged)
		}
	}
}

func TestNoWayAroundTheGateway(t *testing.T) {
	r := newRig(t, Options{})
	want(t, "a WebSocket", r.post("/v1/responses", "", "Upgrade", "websocket").Code, http.StatusUpgradeRequired)
	r.transport = roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusTemporaryRedirect, Header: http.Header{"Location": {"/elsewhere"}}, Body: http.NoBody}, nil
	})
	for _, path := range []string{"/v1/messages", "/v1/messages/", "/v1//Messages", "/v1/x/../messages", "/v1/m%65ssages"} {
		want(t, "a redirect from "+path, r.post(path, "{}").Code, http.StatusBadGateway)
	}
}

func TestTarget(t *testing.T) {
	for _, tt := range []struct {
		p                  provider
		base, path, wanted string
	}{
		{openAIAPI, "", "/v1/responses", "/v1/responses"},
		{openAIAPI, "/v1/", "/v1/responses", "/v1/responses"},
		{openAIAPI, "/v1", "/responses", "/v1/responses"},
		{openAIAPI, "/v1beta/openai", "/v1/responses", "/v1beta/openai/responses"},
		{openAIAPI, "/v1?api-version=2", "/v1/responses?a=b", "/v1/responses?api-version=2&a=b"},
		{anthropicAPI, "/team", "/../v1/messages", "/team/v1/messages"},
		{geminiAPI, "", "/v1beta/models/m:generateContent", "/v1beta/models/m:generateContent"},
	} {
		base, _ := url.Parse("https://provider.example" + tt.base)
		asked, _ := url.Parse(tt.path)
		want(t, tt.base+" and "+tt.path, tt.p.target(base, asked).String(), "https://provider.example"+tt.wanted)
	}
}
