package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/egress/github"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

func newAllowCommand() *cobra.Command {
	var (
		rule, method                   string
		source                         storeFlag
		call, send, repo, list, remove bool
	)
	cmd := &cobra.Command{
		Use:   "allow HOST... | --request METHOD HOST/PATH... | --rule NAME -- TARGET... | --call ID... | --send HOST... | --repo OWNER/NAME|URL",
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
			where := guard.Grants{Dirs: dirs}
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
				return allowRepository(cmd, where, args, remove)
			case len(args) == 0:
				return errors.New(`name a host, or a rule and its target (see "cordon allow --help")`)
			}
			like := grant.Grant{Kind: grant.Host}
			switch {
			case send:
				like.Kind = grant.Send
			case call:
				like.Kind = grant.Call
			case cmd.Flags().Changed("request"):
				like = grant.Grant{Kind: grant.Request, Method: method}
			case cmd.Flags().Changed("rule"):
				like = grant.Grant{Kind: grant.Exception, Rule: rule}
				if !remove { // the exceptions of a rule that is gone can still be removed
					if err := checkRuleExists(rule); err != nil {
						return err
					}
				}
			}
			grants := make([]grant.Grant, len(args))
			for i, arg := range args {
				if grants[i], err = parseGrant(like, arg); err != nil {
					return err
				}
			}
			return changeGrants(cmd, where, grants, remove)
		},
	}
	cmd.Flags().StringVar(&rule, "rule", "", "exempt the targets from the rule `NAME`")
	cmd.Flags().StringVar(&method, "request", "", "let the sandbox send `METHOD` requests to these paths, and open no more of their hosts")
	cmd.Flags().BoolVar(&call, "call", false, "allow the calls with these ids, which blocks print")
	cmd.Flags().BoolVar(&send, "send", false, "let running sandboxes send to these hosts, though they have read untrusted text and private data")
	cmd.Flags().BoolVar(&repo, "repo", false, "let this folder's runs use your SSH key or your forge's token for this repository")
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

// parseGrant completes g with one argument.
func parseGrant(g grant.Grant, arg string) (_ grant.Grant, err error) {
	g.Value = arg
	switch g.Kind {
	case grant.Request:
		return grant.ParseRequest(g.Method, arg)
	case grant.Call:
		err = policy.CheckCallID(arg)
	case grant.Exception:
		if arg == "" {
			err = errors.New("the target is empty")
		}
	default:
		var pattern host.Pattern
		pattern, err = host.ParsePattern(arg)
		g.Value = pattern.String()
	}
	return g, err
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

func changeGrants(cmd *cobra.Command, where guard.Grants, grants []grant.Grant, remove bool) (err error) {
	var added []grant.Grant
	if remove {
		_, err = where.Revoke(cmd.Context(), grant.Extent{Scope: grant.Always}, grants...)
	} else {
		added, err = where.Add(cmd.Context(), grants...)
	}
	if err != nil {
		return err
	}
	for _, g := range grants {
		format := "Already allowed: %s\n"
		switch i := slices.Index(added, g); {
		case g.Kind == grant.Send:
			format = "The runs that are going on now may send to %s, if it is an allowed host.\n"
		case remove:
			format = "No longer allowed: %s\n"
		case i >= 0:
			format, added = "Allowed: %s\n", slices.Delete(added, i, i+1)
		}
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), format, printable.Line(g.String())); err != nil {
			return err
		}
	}
	return nil
}

func allowRepository(cmd *cobra.Command, where guard.Grants, args []string, remove bool) (err error) {
	g := grant.Grant{Kind: grant.Repository}
	if !remove {
		if len(args) != 1 {
			return errors.New("name one repository, as OWNER/NAME or by its address")
		}
		g.Value = args[0]
		if u, ok := gitremote.Parse(g.Value); ok {
			g.Value = u.String()
		} else if _, err := github.Scope(github.Config{Repository: g.Value}); err != nil {
			return err
		}
	}
	if g.Path, err = os.Getwd(); err != nil {
		return err
	}
	if _, err = where.Add(cmd.Context(), g); err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "From the next run in this folder, your SSH key and your forge's token are good for %s.\n", cmp.Or(g.Value, "no repository"))
	}
	return err
}

func listAllowed(cmd *cobra.Command, where guard.Grants) error {
	grants, err := where.List(cmd.Context(), grant.Extent{Scope: grant.Always})
	if err != nil {
		return err
	}
	for _, g := range grants {
		line := g.String()
		if g.Kind == grant.Call {
			line += " (call)"
		}
		fmt.Fprintln(cmd.OutOrStdout(), printable.Line(line))
	}
	if len(grants) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), `"cordon allow" has no entries.`)
	}
	return nil
}
