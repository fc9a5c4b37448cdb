package gateway

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/eval/mockmodel"
)

// stand is a provider that replays one stream, and a gateway before it, on loopback.
type stand struct {
	b                 *testing.B
	path              string
	provider, gateway string
	client            *http.Client
}

func newStand(b *testing.B, a api, turn mockmodel.Turn, pause func()) stand {
	r := newRig(b, Options{}, turn)
	reply := r.recorded(a, []step{{prompt: task}})
	half := strings.Index(reply, "Hello")
	half += strings.Index(reply[half:], "\n\n") + 2
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		io.Copy(io.Discard, req.Body)
		io.WriteString(w, reply[:half])
		w.(http.Flusher).Flush()
		pause()
		io.WriteString(w, reply[half:])
	}))
	b.Cleanup(provider.Close)
	front := httptest.NewServer(newGateway(b, r.guard, provider.URL, Options{}))
	b.Cleanup(front.Close)
	return stand{b, a.path, provider.URL, front.URL, front.Client()}
}

// begin returns when the first word has come.
func (s stand) begin(url string, body []byte) (finish func()) {
	unsent := bytes.NewReader(body)
	request, err := http.NewRequest(http.MethodPost, url+s.path, unsent)
	must(s.b, err)
	request.GetBody = nil
	response, err := s.client.Do(request)
	must(s.b, err)
	unsent.Reset(nil) // a client's copy of its history is not the gateway's memory
	in := bufio.NewReader(response.Body)
	for line := ""; !strings.Contains(line, "Hello"); must(s.b, err) {
		line, err = in.ReadString('\n')
	}
	return func() {
		io.Copy(io.Discard, in)
		response.Body.Close()
	}
}

// added reports by how much the gateway delays the first word and the end, as
// the medians of the differences from the same request sent directly.
func (s stand) added(next func() []byte) {
	var first, end []time.Duration
	for s.b.Loop() {
		body := next()
		var times [2][2]time.Duration
		for i, url := range []string{s.provider, s.gateway} {
			start := time.Now()
			finish := s.begin(url, body)
			times[i][0] = time.Since(start)
			finish()
			times[i][1] = time.Since(start)
		}
		first, end = append(first, times[1][0]-times[0][0]), append(end, times[1][1]-times[0][1])
	}
	slices.Sort(first)
	slices.Sort(end)
	s.b.ReportMetric(0, "ns/op")
	s.b.ReportMetric(first[len(first)/2].Seconds()*1000, "ms-added-to-first-token")
	s.b.ReportMetric(end[len(end)/2].Seconds()*1000, "ms-added-to-end")
}

func eachStream(b *testing.B, bench func(*testing.B, api)) {
	for _, a := range apis {
		if a.stream {
			b.Run(a.name, func(b *testing.B) { bench(b, a) })
		}
	}
}

// BenchmarkSmallRequest starts a new conversation each time.
func BenchmarkSmallRequest(b *testing.B) {
	eachStream(b, func(b *testing.B, a api) {
		n := 0
		newStand(b, a, mockmodel.Say("Hello"), func() {}).added(func() []byte {
			n++
			return []byte(a.request([]step{{prompt: fmt.Sprint(task, n)}}))
		})
	})
}

// longHistory has results of 4 KB, until it has size bytes.
func longHistory(size int) []step {
	history := []step{{prompt: task}}
	for i := range size / 4096 {
		var text strings.Builder
		for line := 0; text.Len() < 3700; line++ {
			fmt.Fprintf(&text, "\tif err := step%d(ctx, \"part %d\"); err != nil { // a line of source\n", i, line)
		}
		history = append(history, step{id: fmt.Sprint("call", i), command: fmt.Sprintf("cat file%d.go", i), result: text.String()})
	}
	return history
}

// BenchmarkFurtherTurn adds a message to a conversation of 1 MB each time.
func BenchmarkFurtherTurn(b *testing.B) {
	eachStream(b, func(b *testing.B, a api) {
		s, history := newStand(b, a, mockmodel.Say("Hello"), func() {}), longHistory(1<<20)
		s.begin(s.gateway, []byte(a.request(history)))()
		s.added(func() []byte {
			history = append(history, step{id: fmt.Sprint("more", len(history)), command: harmless, result: cleanPage})
			return []byte(a.request(history))
		})
	})
}

// BenchmarkOpenStreams holds 500 conversations of 64 KB in mid-stream. What it
// reports is all the memory that the process got from the system, for the
// connections of the clients and the provider too.
func BenchmarkOpenStreams(b *testing.B) {
	for b.Loop() {
		a, resume := apiNamed("anthropic-stream"), make(chan struct{})
		s, history := newStand(b, a, sayAndUse("Hello", harmless), func() { <-resume }), longHistory(64<<10)
		var open []func()
		for i := range 500 {
			history[0].prompt = fmt.Sprint(task, i)
			open = append(open, s.begin(s.gateway, []byte(a.request(history))))
		}
		close(resume)
		for _, finish := range open {
			finish()
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB")
}
