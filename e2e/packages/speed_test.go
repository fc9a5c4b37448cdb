//go:build e2e && linux

package packages

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// BenchmarkPnpmInstall installs 5,000 files from a warm store, in turn outside and
// inside. The times leave out Cordon's own start, which has its own benchmark.
func BenchmarkPnpmInstall(b *testing.B) {
	const packages, filesEach = 200, 24
	for _, pm := range managers {
		if !strings.HasPrefix(pm.name, "pnpm") {
			continue
		}
		b.Run(pm.name, func(b *testing.B) {
			m := newMachine(b)
			pm.setUp(m)
			add := "git init -q; echo node_modules >.gitignore; pnpm add"
			for i := range packages {
				var files []string
				for j := range filesEach {
					files = append(files, fmt.Sprintf("lib%d/%d.js", j%3, j), strings.Repeat(fmt.Sprintf("exports.f%d_%d = 1\n", i, j), 100))
				}
				m.registry.addNPM(map[string]any{"name": fmt.Sprint("p", i), "version": "1.0.0"}, files...)
				add += fmt.Sprint(" p", i)
			}
			m.run(outside, add)
			for _, tier := range tiers {
				b.Run(tier.String(), func(b *testing.B) {
					m.TB = b
					m.need(sandbox.Check(tier))
					m.timeInstall(tier.String())
					var out, in time.Duration
					for b.Loop() {
						out += m.timeInstall(outside)
						in += m.timeInstall(tier.String())
					}
					b.ReportMetric(float64(in.Nanoseconds())/float64(b.N), "ns/op")
					b.ReportMetric(float64(out.Nanoseconds())/float64(b.N), "ns/op-outside")
					b.ReportMetric(float64(in)/float64(out), "x-outside")
				})
			}
		})
	}
}

func (m *machine) timeInstall(where string) (took time.Duration) {
	m.run(outside, "rm -rf node_modules")
	printed, _ := m.run(where, "start=$(date +%s%N); pnpm install --offline >&2; echo $(($(date +%s%N) - start))")
	_, err := fmt.Sscan(printed, &took)
	m.check(err)
	return took
}
