package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/mcp/wrap"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
)

// everyClient is the argument of install and uninstall for the MCP servers of all clients.
const everyClient = "mcp"

// installNames lists the agents that have hooks, and then the other MCP clients.
func installNames() []string {
	names := agentNames()
	for _, c := range wrap.Clients() {
		if !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	return append(names, everyClient)
}

// hasHooks reports whether args name an agent with hooks, rather than another client.
func hasHooks(args []string) (bool, error) {
	switch known := strings.Join(installNames(), ", "); {
	case len(args) == 0:
		return false, fmt.Errorf("name an agent: %s", known)
	case len(args) > 1 || !slices.Contains(installNames(), args[0]):
		return false, fmt.Errorf("unknown agent %q: Cordon knows %s", strings.Join(args, " "), known)
	}
	return slices.Contains(agentNames(), args[0]), nil
}

func (t *installTarget) serverFiles(name string) (paths []string) {
	if t.settings != "" {
		return []string{t.settings}
	}
	for _, c := range wrap.Clients() {
		files := c.User
		if t.project {
			files = c.Project
		}
		for _, path := range files {
			if path, _ = filepath.Abs(path); (name == c.Name || name == everyClient) && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// editServers wraps or unwraps the MCP servers of a client. A broken file does
// not keep it from the others.
func (t *installTarget) editServers(cmd *cobra.Command, name string, unwrap bool) error {
	hooked := slices.Contains(agentNames(), name)
	if hooked && t.noMCP {
		return nil
	}
	if _, err := os.Stat(t.settings); err != nil && t.settings != "" && !hooked {
		return err
	}
	wrapper, err := thisWrapper()
	if err != nil {
		return err
	}
	wrapper.Remote = t.remote
	out, edit, verb := cmd.OutOrStdout(), wrap.Edit(wrapper.Wrap), "wrap"
	if unwrap {
		edit, verb = wrapper.Unwrap, "unwrap"
	}
	done := strings.ToUpper(verb[:1]) + verb[1:] + "ped"
	if t.dryRun { // the file itself is not shown: it holds the servers' keys
		out, done = cmd.ErrOrStderr(), "Would "+verb
	}
	say := func(format string, args ...any) { fmt.Fprintln(out, printable.Line(fmt.Sprintf(format, args...))) }
	var errs []error
	paths, found := t.serverFiles(name), 0
	for _, path := range paths {
		report, err := edit.Apply(path, t.dryRun)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		found += len(report.Changed) + len(report.Already) + len(report.Left)
		if len(report.Changed) > 0 {
			say("%s %s in %s: %s.", done, countServers(report.Changed), path, strings.Join(report.Changed, ", "))
		}
		if len(report.Already) > 0 {
			say("Already wrapped: %s in %s.", countServers(report.Already), path)
		}
		for _, left := range report.Left {
			say("Left %q in %s as it is: %s.", left.Name, path, left.Why)
		}
	}
	if found == 0 && len(errs) == 0 && !hooked {
		say("%s 0 MCP servers. Looked in: %s", done, strings.Join(paths, ", "))
	}
	return errors.Join(errs...)
}

func countServers(names []string) string {
	if len(names) == 1 {
		return "1 MCP server"
	}
	return fmt.Sprintf("%d MCP servers", len(names))
}

func thisWrapper() (w wrap.Wrapper, err error) {
	if w.Program, err = programPath(); err != nil || os.Getenv(config.HomeVariable) == "" {
		return w, err
	}
	dirs, err := config.Locate()
	w.Home = dirs.Config
	return w, err
}
