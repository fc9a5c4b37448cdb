package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/hook"
	"github.com/cordon/cordon/internal/adapter/install"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard/config"
)

func newInstallCommand() *cobra.Command {
	var target installTarget
	cmd := &cobra.Command{
		Use:   "install AGENT",
		Short: "Add the firewall to an agent's settings: hooks, and the MCP proxy",
		Long: `Adds Cordon's hooks to the agent's settings and leaves the rest of the file as
it is. AGENT is claude, codex or gemini. For Codex it also records in config.toml
that the hooks are trusted. Run it again after moving the cordon program.

It also puts "cordon mcp" in front of the agent's MCP servers. For claude-desktop,
cursor, vscode and windsurf it does only that, and for mcp it does so in all clients.`,
		Example: `  cordon install claude
  cordon install codex --no-mcp
  cordon install mcp
  cordon install gemini --project --dry-run`,
		ValidArgs:  installNames(),
		SuggestFor: []string{"init", "setup"},
		RunE: func(cmd *cobra.Command, args []string) error {
			return target.apply(cmd, args, installHooks, false)
		},
	}
	target.addFlags(cmd)
	cmd.Flags().BoolVar(&target.remote, "remote", false, "also wrap the remote MCP servers that have no token in their settings")
	return cmd
}

func installHooks(cmd *cobra.Command, in install.Installer) error {
	program, err := programPath()
	if err != nil {
		return err
	}
	var cordonHome string
	if os.Getenv(config.HomeVariable) != "" {
		cordonHome = in.Dirs.Config
	}
	change, err := in.Install(hook.HookCommand(in.Adapter, program, cordonHome))
	if err != nil {
		return err
	}
	reportChange(cmd, in, change, "Added Cordon's hooks to %s. Sessions are guarded from their next start.", "Cordon's hooks are already in %s.")
	warnings := in.Adapter.Obstacles(in.Path)
	if strings.Contains(program, string(filepath.Separator)+"go-build") {
		warnings = append(warnings, `"go run" deletes this program, and every call is then stopped: use "go install" and install again`)
	}
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "cordon: warning:", printable.Line(warning))
	}
	return nil
}

// programPath prefers the name that the user ran to the file behind it: package
// managers keep the first and change the second with each version.
func programPath() (string, error) {
	real, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath(os.Args[0]); err == nil {
		a, _ := os.Stat(named)
		b, _ := os.Stat(real)
		if os.SameFile(a, b) {
			return filepath.Abs(named)
		}
	}
	return real, nil
}

// installTarget holds the flags that install and uninstall share.
type installTarget struct {
	project, dryRun, noMCP, remote bool
	settings                       string
}

func (t *installTarget) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&t.project, "project", false, "use the settings of the project in this folder, not the user's")
	cmd.Flags().StringVar(&t.settings, "settings", "", "use the settings in `FILE`")
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "print the file as it would be, and change nothing")
	cmd.Flags().BoolVar(&t.noMCP, "no-mcp", false, "change only the hooks, and leave the agent's MCP servers")
	cmd.MarkFlagsMutuallyExclusive("project", "settings")
}

// apply changes the hooks of the agent in args, if it has any, and then its MCP servers.
func (t *installTarget) apply(cmd *cobra.Command, args []string, hooks func(*cobra.Command, install.Installer) error, unwrap bool) error {
	hooked, err := hasHooks(args)
	if err != nil {
		return err
	}
	if hooked {
		in, err := t.installer(args)
		if err == nil {
			err = hooks(cmd, in)
		}
		if err != nil {
			return err
		}
	} else if t.noMCP {
		return fmt.Errorf("%s has no hooks, so --no-mcp leaves nothing to do", args[0])
	}
	return t.editServers(cmd, args[0], unwrap)
}

func (t *installTarget) installer(args []string) (in install.Installer, err error) {
	in = install.Installer{DryRun: t.dryRun, Path: t.settings}
	if in.Adapter, err = adapterFor(args); err != nil {
		return in, err
	}
	if in.Dirs, err = config.Locate(); err != nil {
		return in, err
	}
	if t.project {
		in.Path, err = in.Adapter.SettingsFile(".")
	} else if in.Path == "" {
		in.Path, err = in.Adapter.SettingsFile("")
	}
	if err == nil {
		in.Path, err = filepath.Abs(in.Path)
	}
	return in, err
}

func reportChange(cmd *cobra.Command, in install.Installer, change install.Change, changed, unchanged string) {
	out, format := cmd.OutOrStdout(), changed
	if in.DryRun {
		fmt.Fprint(out, printable.Text(safefile.Text(change.Content)))
		out, format = cmd.ErrOrStderr(), "Would write %s."
		if change.Content == nil {
			format = "Would delete %s."
		}
	}
	if !change.Changed {
		format = unchanged
	}
	fmt.Fprintf(out, format+"\n", printable.Line(in.Path))
}
