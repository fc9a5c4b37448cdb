package run_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// A point for a run that never started would hide the one before from "cordon undo".
func TestFailedStartLeavesNoPoint(t *testing.T) {
	m := newMachine(t, sandbox.Full, os.Geteuid())
	m.must(m.inside("rm README.md"))
	m.configure("sandbox: {write: [" + m.workspace + "/.git]}")
	if o := m.inside("true"); o.status != 125 {
		t.Fatalf("the run started: %+v", o)
	}
	m.must(m.outside("cordon undo && test -e README.md"))
}

// cost is the time that commands have taken.
type cost struct{ wall, cpu time.Duration }

func (c *cost) add(m *machine, cmd *exec.Cmd) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil || bytes.Contains(stderr.Bytes(), []byte("undo has no copy")) {
		m.Fatalf("%v: %v: %s", cmd.Args, err, &stderr)
	}
	c.wall += time.Since(start)
	c.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// BenchmarkLargeStart compares a whole run on 200,000 files, all different and
// of 2 KB on average, with a find that stats them.
func BenchmarkLargeStart(b *testing.B) {
	m := newMachine(b, sandbox.Full, os.Geteuid())
	m.must(m.outside("rm -rf .git"))
	for i := range 200_000 {
		dir := filepath.Join(m.workspace, fmt.Sprintf("pkg%d/module%d", i/2000, i/20%100))
		if i%20 == 0 {
			os.MkdirAll(dir, 0o755)
		}
		if err := os.WriteFile(fmt.Sprintf("%s/file%d.go", dir, i%20), bytes.Repeat(fmt.Appendf(nil, "// %6d\n", i), 10+i%380), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	for _, workspace := range []struct{ name, setup string }{
		{"folder", "sync -f ."},
		// With this threshold, git adds straight to a pack.
		{"repository", "git init -q; git -c core.bigFileThreshold=1 add -A; git -c gc.auto=0 commit -qm all; git repack -qd --window=0; sync -f ."},
	} {
		for _, start := range []struct{ name, before string }{
			{"first", "rm -rf ~/.local/state/cordon/undo"},
			{"warm", "true"},
			{"edited", "date +%N >pkg1/module1/file1.go; test ! -d .git || git add pkg1/module1/file1.go"},
		} {
			b.Run(workspace.name+"/"+start.name, func(b *testing.B) {
				m := *m
				m.TB = b
				m.must(m.outside(workspace.setup + "; cordon run -- true"))
				workspace.setup = "true"
				var run, find cost
				for b.Loop() {
					m.must(m.outside(start.before))
					find.add(&m, m.command("find", ".", "-printf", `%s\n`))
					run.add(&m, m.command(bin+"/cordon", "run", "--", "true"))
				}
				b.ReportMetric(float64(run.wall)/float64(b.N), "ns/op")
				b.ReportMetric(float64(find.wall)/float64(b.N), "find-ns/op")
				b.ReportMetric(float64(run.wall)/float64(find.wall), "x-find")
				b.ReportMetric(float64(run.cpu)/float64(find.cpu), "x-find-cpu")
			})
		}
	}
}

func TestDoctorProvesBothTiers(t *testing.T) {
	m := inFullTier(t)
	if o := m.must(m.outside("cordon doctor")); strings.Contains(o.stdout, "does not work here") || !strings.Contains(o.stdout, "will use the full tier") {
		m.Errorf("%+v", o)
	}
}
