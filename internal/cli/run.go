package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/run"
)

const runFailed exitStatus = run.Failed

type runFlags struct {
	profile, tier      string
	hosts              []string
	hostPorts, publish []int
	dryRun             bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run an agent, or any command, in the sandbox",
		Long: `Runs COMMAND so that it can change only this folder, read none of your secrets,
and reach only the model, your package registries and the hosts that you allow.
Claude Code, Codex, Gemini CLI, opencode, Copilot CLI, Qwen Code, pi and any agent
that you describe in an agent profile also get the firewall. Linux only.

Exit status: the command's; 124 at the time limit; 125 if Cordon itself failed.`,
		Example: `  cordon run -- claude
  cordon run --allow-host docs.example --publish 3000 -- npm run dev
  cordon run --profile review --dry-run -- codex exec "Review this branch"`,
		RunE: func(cmd *cobra.Command, args []string) error { return failRun(cmd, f.run(cmd, args)) },
	}
	cmd.SuggestFor = agentNames()
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return failRun(cmd, seeHelp(cmd, err)) })
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.profile, "profile", "default", "use the profile `NAME`: "+strings.Join(profileNames(), ", "))
	flags.StringSliceVar(&f.hosts, "allow-host", nil, "also allow `HOST[:PORT]`")
	flags.IntSliceVar(&f.hostPorts, "host-port", nil, "let the command reach `PORT` on this machine's loopback")
	flags.IntSliceVar(&f.publish, "publish", nil, "let this machine's loopback reach the command's `PORT`")
	flags.StringVar(&f.tier, "tier", "", "insist on the `TIER` full or fallback, instead of the best that works")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the whole plan and run nothing")
	return cmd
}

func failRun(cmd *cobra.Command, err error) error {
	if _, isStatus := errors.AsType[exitStatus](err); err == nil || isStatus {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "cordon:", printable.Text(err.Error()))
	return runFailed
}

func (f runFlags) run(cmd *cobra.Command, args []string) error {
	o, err := f.options(args)
	if err != nil {
		return err
	}
	if o.Messages = cmd.ErrOrStderr(); f.dryRun {
		return run.Describe(o, cmd.OutOrStdout())
	}
	status, err := run.Run(o)
	if err == nil {
		status.Exit()
	}
	return err
}

func (f runFlags) options(args []string) (o run.Options, err error) {
	o = run.Options{
		Args: args, Environ: os.Environ(), HostPorts: f.hostPorts, Publish: f.publish, Tier: f.tier,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	if len(args) == 0 {
		return o, errors.New(`name a command, as in "cordon run -- claude"`)
	}
	if !slices.Contains([]string{"", "auto", "full", "fallback"}, f.tier) {
		return o, fmt.Errorf("unknown tier %q: use auto, full or fallback", f.tier)
	}
	for _, port := range slices.Concat(f.hostPorts, f.publish) {
		if port < 1 || port > 65535 {
			return o, fmt.Errorf("%d is not a port from 1 to 65535", port)
		}
	}
	if o.Hosts, err = host.ParseList(f.hosts); err != nil {
		return o, fmt.Errorf("--allow-host: %w", err)
	}
	if o.Profile, err = profileNamed(f.profile); err != nil {
		return o, err
	}
	if o.Workspace, err = os.Getwd(); err != nil {
		return o, err
	}
	o.Dirs, err = config.Locate()
	return o, err
}

func profileNames() (names []string) {
	for _, p := range policy.Profiles() {
		names = append(names, p.Name)
	}
	return names
}

func profileNamed(name string) (policy.Profile, error) {
	if i := slices.Index(profileNames(), name); i >= 0 {
		return policy.Profiles()[i], nil
	}
	return policy.Profile{}, fmt.Errorf("unknown profile %q: use one of %s", name, strings.Join(profileNames(), ", "))
}
