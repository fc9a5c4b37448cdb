package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/run"
)

func newAllowCommand() *cobra.Command {
	var (
		rule, method                   string
		source                         storeFlag
		call, send, repo, list, remove bool
	)
	cmd := &cobra.Command{
		Use:   "allow HOST... | --request METHOD HOST/PATH... | --rule NAME -- TARGET... | --call ID... | --send HOST... | --repo OWNER/NAME",
		Short: "Allow a host, a request or one exact call, or exempt one target from one rule",
		Long: `Lifts a block, in running sessions too. Each block prints the line that lifts it.
Entries go to allowed.yaml, beside your cordon.yaml, and apply in all workspaces.
--send holds only for the runs that are going on, and --repo only in this folder.
With --store, entries go to that store, for all the servers that share it.`,
		Example: `  cordon allow docs.example '*.corp.example' db.example:5432
  cordon allow --request POST api.example/v1/notes
  cordon allow --rule persistence -- ~/.bashrc
  cordon allow --remove docs.example
  cordon allow --list`,
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := outsideDirs()
			if err != nil {
				return err
			}
			where := guard.AllowList{Dirs: dirs}
			if source.isShared(dirs) && !send && !repo {
				db, err := source.edit(dirs)
				if err != nil {
					return err
				}
				defer db.Close()
				where.Shared = db
			} else if server, _ := dirs.Server(); server.URL != "" && !send && !repo {
				fmt.Fprintf(cmd.ErrOrStderr(), "These entries hold only under \"cordon run\". Other calls are decided by %s, whose operator can allow them.\n", printable.Line(server.URL))
			}
			switch {
			case list && len(args) > 0:
				return errors.New("--list takes no arguments")
			case list:
				return listAllowed(cmd, where)
			case repo:
				return pinRepository(cmd.OutOrStdout(), dirs, args, remove)
			case len(args) == 0:
				return errors.New(`name a host, or a rule and its target (see "cordon allow --help")`)
			case send:
				return approveSending(cmd.OutOrStdout(), dirs, args)
			case call:
				return allowCalls(cmd, where, args, remove)
			case cmd.Flags().Changed("request"):
				return allowRequests(cmd, where, method, args, remove)
			case cmd.Flags().Changed("rule"):
				return allowTargets(cmd, where, rule, args, remove)
			}
			return allowHosts(cmd, where, args, remove)
		},
	}
	cmd.Flags().StringVar(&rule, "rule", "", "exempt the targets from the rule `NAME`")
	cmd.Flags().StringVar(&method, "request", "", "let the sandbox send `METHOD` requests to these paths, and open no more of their hosts")
	cmd.Flags().BoolVar(&call, "call", false, "allow the calls with these ids, which blocks print")
	cmd.Flags().BoolVar(&send, "send", false, "let running sandboxes send to these hosts, though they have read untrusted text and private data")
	cmd.Flags().BoolVar(&repo, "repo", false, "let this folder's runs use the GitHub token for this repository")
	cmd.Flags().BoolVar(&remove, "remove", false, "take the entries back")
	cmd.Flags().BoolVar(&list, "list", false, "print the entries")
	source.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("store", "send", "repo")
	cmd.MarkFlagsMutuallyExclusive("list", "remove")
	cmd.MarkFlagsMutuallyExclusive("list", "rule", "request", "call", "send", "repo")
	cmd.MarkFlagsMutuallyExclusive("send", "remove")
	return cmd
}

// outsideDirs is config.Locate for a command that widens what agents may do.
// Inside the sandbox it would only write to a private home, and seem to work.
func outsideDirs() (config.Dirs, error) {
	if daemon.InSandbox() {
		return config.Dirs{}, errors.New("this has no effect inside the sandbox: only the user can run it, in a terminal of their own")
	}
	return config.Locate()
}

func approveSending(out io.Writer, dirs config.Dirs, args []string) error {
	hosts, err := host.ParseList(args)
	if err == nil {
		err = run.ApproveSending(dirs, hosts)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "The runs that are going on now may send to %s, if it is an allowed host.\n", printable.Line(strings.Join(args, ", ")))
	}
	return err
}

func pinRepository(out io.Writer, dirs config.Dirs, args []string, remove bool) error {
	name := strings.Join(args, " ")
	if remove {
		name = ""
	} else if len(args) != 1 {
		return errors.New("name one repository, as OWNER/NAME")
	}
	workspace, err := os.Getwd()
	if err == nil {
		err = run.PinRepository(dirs, workspace, name)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "From the next run in this folder, the GitHub token is good for %s.\n", cmp.Or(name, "no repository"))
	}
	return err
}

func allowHosts(cmd *cobra.Command, where guard.AllowList, args []string, remove bool) error {
	var hosts []string
	for _, arg := range args {
		pattern, err := host.ParsePattern(arg)
		if err != nil {
			return err
		}
		hosts = append(hosts, pattern.String())
	}
	return editAllowed(cmd, where, hosts, remove, func(a *config.Allowed) *[]string { return &a.Hosts })
}

func allowRequests(cmd *cobra.Command, where guard.AllowList, method string, targets []string, remove bool) error {
	var requests []config.Request
	for _, target := range targets {
		request, err := config.ParseRequest(method, target)
		if err != nil {
			return err
		}
		requests = append(requests, request)
	}
	return editAllowed(cmd, where, requests, remove, func(a *config.Allowed) *[]config.Request { return &a.Sandbox.Requests })
}

func allowCalls(cmd *cobra.Command, where guard.AllowList, ids []string, remove bool) error {
	for _, id := range ids {
		if err := policy.CheckCallID(id); err != nil {
			return err
		}
	}
	return editAllowed(cmd, where, ids, remove, func(a *config.Allowed) *[]string { return &a.Calls })
}

func allowTargets(cmd *cobra.Command, where guard.AllowList, rule string, targets []string, remove bool) error {
	if !remove { // the exceptions of a rule that is gone can still be removed
		if err := checkRuleExists(rule); err != nil {
			return err
		}
	}
	var exceptions []config.Exception
	for _, target := range targets {
		if target == "" {
			return errors.New("the target is empty")
		}
		exceptions = append(exceptions, config.Exception{Rule: rule, Target: target})
	}
	return editAllowed(cmd, where, exceptions, remove, func(a *config.Allowed) *[]config.Exception { return &a.Exceptions })
}

func checkRuleExists(rule string) error {
	inForce, err := config.Load(".")
	if err != nil {
		return err
	}
	if names := inForce.Rules(); !slices.Contains(names, rule) {
		return fmt.Errorf("no rule is named %q; a workspace's rules count only in its folder. The rules are: %s", rule, strings.Join(names, ", "))
	}
	return nil
}

// editAllowed adds or removes all of entries, or none.
func editAllowed[T comparable](cmd *cobra.Command, where guard.AllowList, entries []T, remove bool, field func(*config.Allowed) *[]T) error {
	var report strings.Builder
	err := where.Edit(cmd.Context(), func(a *config.Allowed) error {
		list := field(a)
		for _, entry := range entries {
			verb := "Allowed"
			switch present := slices.Contains(*list, entry); {
			case remove && !present:
				return fmt.Errorf("%v is not in %s", entry, where)
			case remove:
				verb, *list = "No longer allowed", slices.DeleteFunc(*list, func(e T) bool { return e == entry })
			case present:
				verb = "Already allowed"
			default:
				*list = append(*list, entry)
			}
			fmt.Fprintf(&report, "%s: %s\n", verb, printable.Line(fmt.Sprint(entry)))
		}
		return nil
	})
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), report.String())
	}
	return err
}

func listAllowed(cmd *cobra.Command, where guard.AllowList) error {
	allowed, err := where.Read(cmd.Context())
	if err != nil {
		return err
	}
	lines := allowed.Hosts
	for _, request := range allowed.Sandbox.Requests {
		lines = append(lines, request.String())
	}
	for _, exception := range allowed.Exceptions {
		lines = append(lines, exception.String())
	}
	for _, id := range allowed.Calls {
		lines = append(lines, id+" (call)")
	}
	for _, line := range lines {
		fmt.Fprintln(cmd.OutOrStdout(), printable.Line(line))
	}
	if len(lines) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), `"cordon allow" has no entries.`)
	}
	return nil
}
