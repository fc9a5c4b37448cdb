//go:build unix

package mcp

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// overSocket returns the machine's firewall as "cordon mcp" reaches it.
func (m *machine) overSocket() guard.Handler {
	socket := filepath.Join(m.guard.Dirs.State, "bench.sock")
	l, err := daemon.Listen(socket)
	must(m, err)
	go (&daemon.Server{Handler: m.guard}).Serve(m.Context(), l)
	m.Setenv(daemon.SocketVariable, socket)
	return daemon.Client{Dirs: m.guard.Dirs}
}

// prose returns the manual, as real text of at least size bytes.
func prose(b *testing.B, size int) (text string) {
	pages, _ := filepath.Glob("../../../docs/reference/*.md")
	for _, page := range pages {
		content, err := os.ReadFile(page)
		must(b, err)
		text += string(content)
	}
	return strings.Repeat(text, size/len(text)+1)
}

// cpuTime is what this process has used, which other work on the machine disturbs less than the clock.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCall times a call and its result between a client and a server's
// process. What the proxy adds is the difference from "direct". Each result is
// another part of the text, and a session is 50 calls long.
func BenchmarkCall(b *testing.B) {
	const sessionLength = 50
	for _, size := range []int{1 << 10, 64 << 10} {
		text := prose(b, size+sessionLength<<10)
		for _, way := range []string{"direct", "relay", "firewall"} {
			b.Run(fmt.Sprintf("%dKB/%s", size>>10, way), func(b *testing.B) {
				m := newMachine(b)
				var firewall guard.Handler = allowAll{}
				if way == "firewall" {
					firewall = m.overSocket()
				}
				var results []string
				for i := range sessionLength {
					results = append(results, resultLine(1, text[i<<10:][:size]))
				}
				call := callLine(1, "read_page", `{"page":"start"}`)
				var client, server wire
				start := cpuTime()
				for i := 0; b.Loop(); i++ {
					if i%sessionLength == 0 {
						b.StopTimer()
						start -= cpuTime()
						client, server = m.benchWires(way == "direct", firewall, i)
						start += cpuTime()
						b.StartTimer()
					}
					client.send(call)
					server.receive()
					go server.Write([]byte(results[i%sessionLength] + "\n")) // a pipe holds less than the result
					if got := client.receive(); len(got) < size {
						b.Fatal(got)
					}
				}
				b.ReportMetric(float64(cpuTime()-start)/float64(b.N), "cpu-ns/op")
			})
		}
	}
}

func (m *machine) benchWires(direct bool, firewall guard.Handler, session int) (client, server wire) {
	if direct {
		cmd, accept := m.command()
		in, _ := cmd.StdinPipe()
		out, _ := cmd.StdoutPipe()
		must(m, cmd.Start())
		m.Cleanup(func() { cmd.Wait() })
		conn := accept()
		client, server = wire{m, in, bufio.NewReader(out)}, wire{m, conn, bufio.NewReader(conn)}
	} else {
		p := m.proxy("wiki")
		p.Firewall, p.Session.Session = firewall, fmt.Sprint(session)
		client, server, _ = m.wires(p)
	}
	client.passes(`{"id":0,"method":"tools/list"}`, server)
	server.passes(`{"id":0,"result":{"tools":[{"name":"read_page"}]}}`, client)
	return client, server
}
