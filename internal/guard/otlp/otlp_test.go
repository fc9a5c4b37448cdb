package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

func variables(list string) func(string) string {
	all := map[string]string{}
	for pair := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(pair, "=")
		all["OTEL_"+name] = value
	}
	return func(name string) string { return all[name] }
}

func TestVariables(t *testing.T) {
	const on = "EXPORTER_OTLP_ENDPOINT=https://c.example/base/ "
	for list, want := range map[string]string{
		"": "off", "SERVICE_NAME=shop": "off", on + "SDK_DISABLED=true": "off", on + "TRACES_EXPORTER=none": "off",
		on: "https://c.example/base/v1/traces", "TRACES_EXPORTER=console,otlp": "http://localhost:4318/v1/traces",
		on + "EXPORTER_OTLP_TRACES_ENDPOINT=https://t.example/x": "https://t.example/x",
		on + "EXPORTER_OTLP_PROTOCOL=grpc":                       "http/protobuf or",
		on + "EXPORTER_OTLP_HEADERS=key":                         "KEY=VALUE",
		on + "TRACES_SAMPLER=xray":                               "always_on",
		"EXPORTER_OTLP_ENDPOINT=c.example:4318":                  "must start with",
	} {
		got := "off"
		if e, err := New(variables(list)); err != nil {
			got = err.Error()
		} else if e != nil {
			got = e.url
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s", list, got)
		}
	}
}

func TestTraceparent(t *testing.T) {
	for header, valid := range map[string]bool{
		parent: true, "01" + parent[2:] + "-more": true, parent + "-more": false, "ff" + parent[2:]: false, "": false, strings.ToUpper(parent): false,
		parent[:36] + "0000000000000000-01": false, parent[:10] + "x" + parent[11:]: false,
	} {
		if p, ok := ParseTraceparent(header); ok != valid || ok && p.String() != parent {
			t.Errorf("%q: got %v, %t", header, p, ok)
		}
	}
}

func TestSampling(t *testing.T) {
	unsampled := parent[:53] + "00"
	for _, c := range []struct {
		sampler, parent string
		kept            int
	}{
		{"", parent, 1}, {"", "", 1}, {"", unsampled, 0}, {"always_on", unsampled, 1}, {"always_off", parent, 0},
		{"traceidratio TRACES_SAMPLER_ARG=0.5", parent, 0}, {"traceidratio TRACES_SAMPLER_ARG=0.7", parent, 1},
	} {
		e, _ := New(variables("TRACES_EXPORTER=otlp TRACES_SAMPLER=" + c.sampler))
		if e.Export(Span{Traceparent: c.parent}); len(e.queue) != c.kept {
			t.Errorf("%+v: got %d", c, len(e.queue))
		}
	}
}

// The expected bytes are what opentelemetry-proto's Python package writes for this request.
func TestProtobufIsTheReferenceEncoding(t *testing.T) {
	p, _ := ParseTraceparent(parent)
	span := Span{Name: "n", Start: time.Unix(1, 0), End: time.Unix(2, 0), Failed: true, Attributes: map[string]string{"k": "v", "empty": ""}}
	got := request(map[string]string{"service.name": "s"}, []message{span.message(p.trace[:], []byte("12345678"), p.span[:])}).protobuf()
	if hex.EncodeToString(got) != "0a700a150a130a0c736572766963652e6e616d6512030a017312570a080a06636f72646f6e124b0a104bf92f3577b34da6a3ce929d0e0e473612083132333435363738220800f067aa0ba902b72a016e30013900ca9a3b000000004100943577000000004a080a016b12030a01767a021802" {
		t.Errorf("got %x", got)
	}
}

func TestBatchIsRetriedAndFlushedAtTheEnd(t *testing.T) {
	var posts atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		unpacked, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		if body, _ := io.ReadAll(unpacked); !bytes.Contains(body, []byte("the span")) || r.Header.Get("X-Key") != "a b" || r.URL.Path != "/v1/traces" {
			t.Errorf("got %q with %v", body, r.Header)
		}
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer collector.Close()
	e, _ := New(variables("EXPORTER_OTLP_COMPRESSION=gzip EXPORTER_OTLP_HEADERS=x-key=a%20b EXPORTER_OTLP_ENDPOINT=" + collector.URL))
	for range maxQueue + 1 {
		e.Export(Span{Name: "the span"})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var lost []error
	e.Run(ctx, func(err error) { lost = append(lost, err) })
	if posts.Load() != maxQueue/maxBatch+1 || len(lost) != 1 || !strings.HasPrefix(lost[0].Error(), "1 spans") {
		t.Errorf("%d posts, and %v", posts.Load(), lost)
	}
}
