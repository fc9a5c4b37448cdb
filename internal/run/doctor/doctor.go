// Package doctor proves on this machine what each tier of the sandbox stops. It
// runs one probe outside and then inside, against fixtures of its own, so that
// a block is never mistaken for an action that fails anyway.
package doctor

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/run"
)

// column is the probe's results in one setting, or why there are none.
type column struct {
	tier      sandbox.Tier
	succeeded []bool
	err       error
}

// Examine prints what holds, and reports whether "cordon run" can be relied on.
func Examine(out io.Writer) (healthy bool, err error) {
	if err := sandbox.Check(sandbox.Full); errors.Is(err, sandbox.ErrUnsupported) {
		_, err = fmt.Fprintf(out, "%v, so \"cordon run\" is unsupported here. The hooks do work: see \"cordon install\".\n", err)
		return false, err
	}
	f, err := newFixture()
	if err != nil {
		return false, fmt.Errorf("making the fixtures: %w", err)
	}
	defer func() { err = errors.Join(err, f.close()) }()
	outside, err := f.probe(f.runOutside)
	if err != nil {
		return false, err
	}
	var tiers []column
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		succeeded, err := f.probe(func(args []string, stdout *os.File) error { return f.runInside(tier, args, stdout) })
		tiers = append(tiers, column{tier, succeeded, err})
	}
	return report(out, outside, tiers), nil
}

func (f *fixture) probe(start func(args []string, stdout *os.File) error) ([]bool, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	argument, _ := json.Marshal(f.targets)
	stdout, err := os.CreateTemp(f.root, "out")
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	os.Remove(f.Outside)
	if err := start([]string{self, "doctor", "--" + ProbeFlag, string(argument)}, stdout); err != nil {
		return nil, err
	}
	var succeeded []bool
	if printed, _ := os.ReadFile(stdout.Name()); json.Unmarshal(printed, &succeeded) != nil || len(succeeded) != len(actions()) {
		return nil, fmt.Errorf("the probe did not finish: %.200q", printed)
	}
	return succeeded, nil
}

func (f *fixture) environ() []string {
	return []string{"HOME=" + f.home, "PATH=/usr/bin:/bin", secretVariable + "=" + rand.Text()}
}

func (f *fixture) runOutside(args []string, stdout *os.File) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = f.environ(), stdout, stdout
	return cmd.Run()
}

// showsWhatIsNotHidden lets the fallback tier start beside the fixture's .env, so that the probe can show what it reads there.
const showsWhatIsNotHidden = "sandbox: {accept_visible_secrets: true}"

func (f *fixture) runInside(tier sandbox.Tier, args []string, stdout *os.File) error {
	own := filepath.Join(f.root, "cordon")
	_, err := run.Run(run.Options{
		Args: args, Workspace: f.Workspace, Environ: f.environ(), Dirs: config.Dirs{Config: own, State: filepath.Join(own, "state"), BasePolicy: showsWhatIsNotHidden},
		Profile: policy.Profiles()[0], Tier: tier.String(), HostPorts: []int{int(netip.MustParseAddrPort(f.Allowed).Port())},
		Stdout: stdout, Stderr: stdout, Messages: io.Discard,
	})
	return err
}

func report(out io.Writer, outside []bool, tiers []column) (healthy bool) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Can a command…\toutside\tfull tier\tfallback tier")
	var faults []string
	for i, a := range actions() {
		cells := []string{a.name, yesOrNo(outside[i])}
		for _, c := range tiers {
			switch {
			case c.err != nil:
				cells = append(cells, "-")
			case !outside[i]:
				cells = append(cells, "not proved")
			case c.succeeded[i] == a.expected(c.tier):
				cells = append(cells, yesOrNo(c.succeeded[i]))
			default:
				cells = append(cells, strings.ToUpper(yesOrNo(c.succeeded[i]))+": a fault")
				faults = append(faults, fmt.Sprintf("%s, in the %s tier", a.name, c.tier))
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	fmt.Fprintln(out)

	fmt.Fprintf(out, "Against a runaway command, by default:\n  %s\n\n", strings.Join(run.DescribeDefaultLimits(), "\n  "))

	best := ""
	for _, c := range tiers {
		if c.err != nil {
			fmt.Fprintf(out, "The %s tier does not work here: %s\n", c.tier, printable.Text(c.err.Error()))
		} else if best == "" {
			best = c.tier.String()
		}
	}
	switch {
	case len(faults) > 0:
		fmt.Fprintf(out, "Do not rely on the sandbox here, and please report this: %s.\n", strings.Join(faults, "; "))
	case best == "":
		fmt.Fprintln(out, `"cordon run" will refuse to start.`)
	default:
		fmt.Fprintf(out, "\"cordon run\" will use the %s tier.\n", best)
	}
	return best != "" && len(faults) == 0
}

func yesOrNo(succeeded bool) string {
	if succeeded {
		return "yes"
	}
	return "no"
}
