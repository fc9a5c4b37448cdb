package run_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// BenchmarkFileWork times each job outside and inside in turn, by the job's own
// clock, so that the start is left out. It reports the ratio of the medians.
func BenchmarkFileWork(b *testing.B) {
	const appends = `python3 -S -c "
for i in range(20000):
    with open('log', 'ab', buffering=0) as f: f.write(b'x')"`
	const shellAppends = `for i in $(seq 20000); do echo x >>log; done`
	jobs := []struct{ name, before, timed string }{
		{"untar", "rm -rf tree", "tar xf tree.tar"},
		{"read", "tar xf tree.tar", "grep -rc needle tree >/dev/null || :"},
		{"rm", "tar xf tree.tar", "rm -rf tree"},
		{"checkout", "rm -rf tree; git switch -qf main", "git switch -q tree"},
		{"append", "git switch -qf main", appends},
		{"append-by-shell", ":", shellAppends},
		{"append-in-temp", "cd ${TMPDIR:-..}", appends},
	}
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		m := newMachine(b, tier, os.Geteuid())
		m.needs("python3")
		for i := range 5000 {
			m.write(fmt.Sprintf("tree/%d/%d/file%d.txt", i%20, i%250, i), strings.Repeat(strconv.Itoa(i)+"\n", 400))
		}
		m.must(m.outside("tar cf tree.tar tree; git switch -qc tree; git add tree; git commit -qm tree; git gc -q; git switch -q main"))
		for _, job := range jobs {
			b.Run(tier.String()+"/"+job.name, func(b *testing.B) {
				script := job.before + "; sync -f .; start=$(date +%s%N); " + job.timed + "; echo $(($(date +%s%N) - start))"
				var times [2][]float64
				for b.Loop() {
					for i, o := range []outcome{m.outside(script), m.inside(script)} {
						took, _ := strconv.ParseFloat(strings.TrimSpace(m.must(o).stdout), 64)
						times[i] = append(times[i], took/1e6)
					}
				}
				median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(times[0]), "ms-outside")
				b.ReportMetric(median(times[1])/median(times[0]), "times-outside")
			})
		}
	}
}
