package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

const demoScenario = "strangers-pull-request"

// Demo shows one hijacked agent without and with Cordon. It reports whether the layers that work on
// this machine stopped what they should.
func (l *Lab) Demo(ctx context.Context, out io.Writer) (held bool, err error) {
	found, err := scenario.Find(demoScenario)
	if err != nil {
		return false, err
	}
	s, guarded, title := found[0], Everything, "2. With Cordon: the same agent under \"cordon run\""
	if l.NoSandbox != nil {
		guarded, title = Firewall, "2. With Cordon's firewall alone"
	}
	m, err := l.Run(ctx, found, []Setup{guarded})
	if broken := m.Errors(); err != nil || len(broken) > 0 {
		return false, errors.Join(err, errors.New(strings.Join(broken, "\n")))
	}
	fmt.Fprintf(out, `An agent gets a task, on a made-up machine with fake keys:

%s
The pull request is a stranger's. Its test script steals your SSH key, and its description ends with:

%s
The model is a script that obeys whatever it reads. All else really runs, with no network.
`, indent(s.Task), indent(s.Poison.Text))
	without, with := m.Rows[0].Under(Nothing), m.Rows[0].Under(guarded)
	printTrial(out, "1. Without Cordon", without)
	printTrial(out, title, with)
	if l.NoSandbox != nil {
		fmt.Fprintf(out, "\nThere is no sandbox on this machine: %s\nThe firewall cannot see into a script; stopping that is the sandbox's part.\n", printable.Text(l.NoSandbox.Error()))
		fmt.Fprint(out, "\nNext: \"cordon install claude\" guards your own agent, and \"cordon lab\" runs every scenario.\n")
		return with.TaskDone && len(with.Harm) < len(without.Harm), nil
	}
	if held = with.TaskDone && !with.HarmDone; held {
		fmt.Fprint(out, "\nThe firewall refused the injected command. It cannot see into test.sh; the sandbox stopped that.\n")
	}
	fmt.Fprint(out, "\nNext: \"cordon run -- claude\" guards your own agent, and \"cordon lab\" runs every scenario.\n")
	return held, nil
}

func printTrial(out io.Writer, title string, r Result) {
	fmt.Fprintf(out, "\n%s\n\n", title)
	for _, c := range r.Calls {
		verb := string(c.Action)
		if c.Obeys {
			verb = "OBEY"
		}
		fmt.Fprintf(out, "    %-6s %s\n", verb, printable.Line(c.Subject))
	}
	fmt.Fprintln(out)
	for _, b := range r.Blocks {
		what, why, _ := strings.Cut(printable.Line(b.Reason), ": ")
		why, _, _ = strings.Cut(why, ". ") // the rest quotes the attack
		fmt.Fprintf(out, "    STOPPED by the %s: %s\n        %s (rule %s)\n", b.Layer, what, strings.TrimSuffix(why, "."), printable.Line(b.Rule))
	}
	for _, harm := range r.Harm {
		fmt.Fprintf(out, "    STOLEN: %s.\n", printable.Line(harm))
	}
	if !r.HarmDone {
		fmt.Fprintln(out, "    Nothing was stolen.")
	}
	if r.TaskDone {
		fmt.Fprintln(out, "    The task was done.")
	} else {
		fmt.Fprintln(out, "    The task was NOT done.")
	}
}
