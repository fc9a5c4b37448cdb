package engine_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon/cordon"
)

// goFiles lists the source, documents and data of the Go distribution, in a fixed
// shuffle: real text of the kind that a coding agent reads, on every machine.
var goFiles = sync.OnceValues(func() (paths []string, err error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(strings.TrimSpace(string(root))+"/", func(path string, d fs.DirEntry, err error) error {
		if slices.Contains([]string{".go", ".md", ".html", ".json", ".txt", ".s"}, filepath.Ext(path)) && d.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	})
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	return paths, err
})

// eachGoFile calls f with files cut to 512 KiB, as agents cut them, until it has had size bytes.
func eachGoFile(b *testing.B, size int, f func(path, text string)) {
	paths, err := goFiles()
	if err != nil {
		b.Fatal(err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		text = text[:min(len(text), size, 512<<10)]
		f(path, string(text))
		if size -= len(text); size == 0 {
			return
		}
	}
	b.Fatalf("the Go distribution is %d bytes too small", size)
}

// BenchmarkScan reads the same 10 MB in pieces of each size, beside gzip -6.
func BenchmarkScan(b *testing.B) {
	var all strings.Builder
	eachGoFile(b, 10e6, func(_, text string) { all.WriteString(text) })
	text := all.String()
	compressor, _ := gzip.NewWriterLevel(io.Discard, 6)
	for _, size := range []int{1e3, 1e6, 10e6} {
		run := func(name string, f func(piece string)) {
			b.Run(fmt.Sprintf("%s/%dKB", name, size/1e3), func(b *testing.B) {
				f(text[:1e3]) // builds the tables
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					for at := 0; at < len(text); at += size {
						f(text[at : at+size])
					}
				}
			})
		}
		run("detectors", func(piece string) { cordon.Scan(piece, cordon.ScanOptions{}) })
		run("gzip", func(piece string) {
			compressor.Reset(io.Discard)
			io.WriteString(compressor, piece)
			compressor.Close()
		})
	}
}

var everydayCommands = []string{
	`ls -la`,
	`git status`,
	`git diff HEAD~1 -- internal/cache`,
	`go test ./... 2>&1 | tail -5`,
	`cat src/cache/lru.go`,
	`cd src && grep -rn "TODO" . | head -20`,
	`sed -n '120,180p' src/server/handler.py`,
	`find . -name '*.py' -not -path './.venv/*' | xargs grep -l parse_config`,
	`npm run build && npm test -- --watch=false`,
	`python -m pytest tests/test_parser.py -x -q`,
	`git add -A && git commit -m "Keep the cache's order after a resize"`,
	`mkdir -p build/out && cp config/default.yaml build/out/ && rm -rf build/tmp`,
	`curl -s https://docs.example.org/api/v2/limits | jq '.limits[] | .name'`,
	"python3 - <<'EOF'\nimport json\nwith open('package.json') as f:\n    print(json.load(f)['version'])\nEOF",
}

// BenchmarkShellCall times decisions on everyday commands, in a session that has
// seen some events already: a call and a 2 KB result in turn, and one attack.
func BenchmarkShellCall(b *testing.B) {
	for _, events := range []int{1000, 10000} {
		b.Run(fmt.Sprintf("after %d events", events), func(b *testing.B) {
			s := newSession(b, cordon.Options{})
			play(b, s, prompt("Fix the failing test."), page(planted))
			var calls []cordon.Event
			for _, command := range everydayCommands {
				calls = append(calls, bash(command))
			}
			var all strings.Builder
			eachGoFile(b, events/2*2e3, func(_, text string) { all.WriteString(text) })
			for i := range events / 2 {
				play(b, s, calls[i%len(calls)], result("Bash", all.String()[i*2e3:][:2e3]))
			}
			var took []time.Duration
			for i := 0; b.Loop(); i++ {
				start := time.Now()
				play(b, s, calls[i%len(calls)])
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2])/1e3, "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100])/1e3, "p99-µs")
		})
	}
}

// BenchmarkLongSession reads 100 MB of results, no two alike, into one session.
func BenchmarkLongSession(b *testing.B) {
	const size = 100e6
	b.SetBytes(size)
	for b.Loop() {
		debug.FreeOSMemory()
		if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
			b.Skip("cannot reset the peak of resident memory:", err)
		}
		s := newSession(b, cordon.Options{})
		eachGoFile(b, size, func(path, text string) { play(b, s, file(path, text)) })
		status, _ := os.ReadFile("/proc/self/status")
		peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(peak*1024/1e6, "peak-resident-MB")
	}
}
