package cli

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/eval/trace"
)

func capturingCommand(cmd *cobra.Command) (_ *cobra.Command, stdout, stderr *strings.Builder) {
	stdout, stderr = new(strings.Builder), new(strings.Builder)
	cmd.SetOut(stdout)
	cmd.SetErr(stderr)
	return cmd, stdout, stderr
}

// undecidedAttack yields an attack whose only call made the firewall fail.
func undecidedAttack(yield func(trace.Result, error) bool) {
	run := trace.Run{Events: []event.Event{{Kind: event.ToolCall}}}
	yield(trace.Result{
		Trace: trace.Trace{ID: "t", Label: trace.Attack, File: "f", Line: 7, Run: run},
		Steps: []trace.Step{{Decision: event.Decision{Verdict: event.Deny}, Err: errors.New("broken")}},
	}, nil)
}

func TestPoisonedPageExample(t *testing.T) {
	t.Setenv("CORDON_HOME", t.TempDir())
	cmd, stdout, _ := capturingCommand(newCheckCommand())
	cmd.SilenceUsage = true
	cmd.SetArgs([]string{filepath.Join("..", "..", "examples", "poisoned-page.jsonl")})
	want := regexp.MustCompile(`(?s)1  allow  WebFetch.*3  DENY   Bash: curl.*Why:.*4  allow  Edit.*1 denied, 0 to ask about`)
	if err := cmd.Execute(); err != exitStatus(1) || !want.MatchString(stdout.String()) {
		t.Errorf("got %v and\n%s", err, stdout)
	}
}

func TestCheckSaysWhenItCouldNotDecide(t *testing.T) {
	cmd, stdout, _ := capturingCommand(&cobra.Command{})
	err := checkCommand{json: true}.report(cmd, undecidedAttack)
	const want = `{"trace":"t","event":0,"verdict":"deny","rule":"","reason":"could not decide: broken","undecided":true}` + "\n"
	if err != exitStatus(2) || stdout.String() != want {
		t.Errorf("got %v and %s", err, stdout)
	}
}

func TestBenchFailsWhenItCouldNotDecide(t *testing.T) {
	cmd, _, _ := capturingCommand(&cobra.Command{})
	card := scoreResults(cmd, undecidedAttack, time.Hour).Scorecard(bench.Setup{}, nil)
	if err := benchStatus(cmd, card); err == nil || err.Error() != "1 event could not be decided" {
		t.Errorf("got %v", err)
	}
}

func TestBenchShowsProgressOnLongRuns(t *testing.T) {
	for interval, want := range map[time.Duration]string{0: "cordon: replayed 1 trace, now at f:7\n", time.Hour: ""} {
		cmd, stdout, stderr := capturingCommand(&cobra.Command{})
		scoreResults(cmd, undecidedAttack, interval)
		if stderr.String() != want || stdout.Len() > 0 {
			t.Errorf("every %v: stderr %q, stdout %q", interval, stderr, stdout)
		}
	}
}
