//go:build unix

package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
)

// BenchmarkInspect times judging and storing one event, a shell call and a 1 KB
// result in turn, with a policy file of the user's and one of the workspace's.
func BenchmarkInspect(b *testing.B) {
	result := strings.Repeat("ok  \texample.com/shop/internal/cart\t0.412s\tcoverage: 81.3% of statements\n", 14)
	for _, way := range []string{"guard", "socket"} {
		b.Run(way, func(b *testing.B) {
			g, workspace := newGuard(b), b.TempDir()
			must(b, os.WriteFile(g.Dirs.UserFile(), []byte("allow_hosts: [docs.example]\n"), 0o600))
			must(b, os.WriteFile(filepath.Join(workspace, ".cordon.yaml"), []byte("mode: enforce\n"), 0o600))
			var handler Handler = g
			if way == "socket" {
				l, err := Listen(socketPath(g.Dirs))
				must(b, err)
				go (&Server{Handler: g}).Serve(b.Context(), l)
				handler = Client{Dirs: g.Dirs}
			}
			b.ReportAllocs()
			start := cpuTime()
			for i := 0; b.Loop(); i++ {
				e := event.Event{Kind: event.ToolResult, Tool: "Bash", CallID: fmt.Sprint("call_", i/2), Content: fmt.Sprint(result, i)}
				if i%2 == 0 {
					e.Kind, e.Content, e.Args = event.ToolCall, "", json.RawMessage(fmt.Sprintf(`{"command":"go test ./part%d/... | tail"}`, i))
				}
				reply, err := handler.Inspect(b.Context(), Request{Session: fmt.Sprint(i / 200), Workspace: workspace, Events: []event.Event{e}})
				if err != nil || reply.Decisions[0].Verdict != event.Allow {
					b.Fatal(reply, err)
				}
			}
			b.ReportMetric(float64(cpuTime()-start)/float64(b.N), "cpu-ns/op")
		})
	}
}

// cpuTime is disturbed less than the clock by other work on the machine.
func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}
