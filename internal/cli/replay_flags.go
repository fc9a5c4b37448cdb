package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/eval/trace"
	"github.com/cordon/cordon/internal/guard/config"
)

// replayFlags are the flags that check and bench share.
type replayFlags struct {
	profile, without, policy string
	sandboxed                bool
}

func (f *replayFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.profile, "profile", "default",
		"use the profile `NAME`: "+strings.Join(profileNames(), ", ")+"; all but default turn ask into deny")
	flags.StringVar(&f.without, "without", "", "replay without the `classifier`: no trained model and no lists of attack phrases")
	flags.StringVar(&f.policy, "policy", "", "extend the policy with this YAML `FILE`")
	flags.BoolVar(&f.sandboxed, "sandboxed", false, `judge as under "cordon run": no question about what the sandbox stops or undo restores`)
}

// options checks the flags and applies them to the policy that files make.
func (f replayFlags) options(files []config.File) (trace.Options, error) {
	profile, err := profileNamed(f.profile)
	if err != nil {
		return trace.Options{}, err
	}
	if f.without != "" && f.without != "classifier" {
		return trace.Options{}, fmt.Errorf(`cannot run without %q: only "classifier" can be turned off`, f.without)
	}
	if f.policy != "" {
		yaml, err := config.ReadNamed(f.policy)
		if err != nil {
			return trace.Options{}, fmt.Errorf("--policy: %w", err)
		}
		files = append(files, config.File{Path: f.policy, Content: string(yaml), Trusted: true})
	}
	o := trace.Options{Unattended: profile.Unattended, WithoutClassifier: f.without != ""}
	if f.sandboxed {
		settings, err := config.Settings(files)
		if err != nil {
			return trace.Options{}, err
		}
		o.Sandbox = new(settings.Sandbox(profile))
	}
	o.Policy, err = config.Build(files)
	return o, err
}

// complain prints a fault that does not end the command.
func complain(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "cordon:", printable.Line(message))
}
