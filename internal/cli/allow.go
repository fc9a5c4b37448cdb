package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/egress/github"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
	"github.com/cordon/cordon/internal/firewall/policy"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
)

// allowFlags are those of "cordon allow".
type allowFlags struct {
	rule, method, profile string
	scope, workspace, run string
	source                storeFlag
	list, remove          bool
}

// kindFlags are the flags without a value that say what the arguments are.
func kindFlags() map[grant.Kind]string {
	return map[grant.Kind]string{
		grant.Call:         "allow the calls with these ids, which blocks print",
		grant.Send:         "let running sandboxes send to these hosts, though they have read untrusted text and private data",
		grant.Repository:   "let this folder's runs use your SSH key or your forge's token for this repository",
		grant.HostPort:     "let the sandbox reach these ports of this machine's loopback",
		grant.Publish:      "let this machine's loopback reach these ports of the sandbox",
		grant.Read:         "let the sandbox read these paths outside the workspace",
		grant.Write:        "let the sandbox read and change these paths outside the workspace",
		grant.Show:         "let the sandbox read and change these hidden files of the workspace",
		grant.Unprotect:    "let the sandbox change these protected paths of the workspace",
		grant.ProviderTool: "let the model's provider use these tools of its own for the sandbox",
	}
}

func newAllowCommand() *cobra.Command {
	var f allowFlags
	cmd := &cobra.Command{
		Use:   "allow HOST... | --host-port|--publish PORT... | --read|--write|--show|--unprotect PATH... | --request METHOD HOST/PATH... | --rule NAME -- TARGET... | --call ID... | --send HOST... | --repo OWNER/NAME|URL",
		Short: "Allow a host, a port, a path, a request or one exact call, or exempt one target from one rule",
		Long: `Lifts a block, in running sessions too. Each block prints the line that lifts it.
Ports and paths are allowed in this folder's workspace, and all else always; --for changes that.
--send holds only for the runs that are going on, and --repo only in this folder.
With --store, entries go to that store, for all the servers that share it.`,
		Example: `  cordon allow docs.example '*.corp.example' db.example:5432
  cordon allow --host-port 5432
  cordon allow --for run --publish 3000
  cordon allow --read ../shared
  cordon allow --request POST api.example/v1/notes
  cordon allow --rule persistence -- ~/.bashrc
  cordon allow --remove docs.example
  cordon allow --list`,
		RunE: f.allow,
	}
	flags, kinds := cmd.Flags(), []string{"list", "rule", "request"}
	for kind, usage := range kindFlags() {
		flags.Bool(kind.Flag(), false, usage)
		kinds = append(kinds, kind.Flag())
	}
	flags.StringVar(&f.rule, "rule", "", "exempt the targets from the rule `NAME`")
	flags.StringVar(&f.method, "request", "", "let the sandbox send `METHOD` requests to these paths, and open no more of their hosts")
	flags.StringVar(&f.scope, "for", "", "allow it for this `SCOPE`: run (those going on in the workspace), workspace or always")
	flags.StringVar(&f.workspace, "in", "", "allow it in the workspace `FOLDER`, rather than in this one")
	flags.StringVar(&f.run, "run", "", "allow it for the run with this `ID`")
	flags.StringVar(&f.profile, "profile", "", "allow it only under the profile `NAME`; an unattended one inherits no hosts or ports")
	flags.BoolVar(&f.remove, "remove", false, "take the entries back")
	flags.BoolVar(&f.list, "list", false, "print the entries")
	f.source.register(cmd)
	slices.Sort(kinds[3:])
	cmd.MarkFlagsMutuallyExclusive("store", "send", "repo")
	cmd.MarkFlagsMutuallyExclusive("list", "remove")
	cmd.MarkFlagsMutuallyExclusive(kinds...)
	cmd.MarkFlagsMutuallyExclusive("send", "remove")
	for _, narrowing := range []string{"for", "run", "profile"} {
		cmd.MarkFlagsMutuallyExclusive(narrowing, "send", "repo")
	}
	cmd.MarkFlagsMutuallyExclusive("in", "send")
	cmd.MarkFlagsMutuallyExclusive("run", "for")
	cmd.MarkFlagsMutuallyExclusive("run", "in")
	cmd.MarkFlagsMutuallyExclusive("profile", "rule", "call")
	return cmd
}

// like returns what the flags say of each grant.
func (f *allowFlags) like(cmd *cobra.Command) (g grant.Grant, _ error) {
	g = grant.Grant{Kind: grant.Host, Rule: f.rule, Method: f.method, Profile: f.profile}
	for kind := range kindFlags() {
		if set, _ := cmd.Flags().GetBool(kind.Flag()); set {
			g.Kind = kind
		}
	}
	for _, kind := range []grant.Kind{grant.Request, grant.Exception} {
		if cmd.Flags().Changed(kind.Flag()) {
			g.Kind = kind
		}
	}
	var names []string
	for _, p := range policy.Profiles() {
		names = append(names, p.Name)
	}
	if f.profile != "" && !slices.Contains(names, f.profile) {
		return g, fmt.Errorf("no profile is named %q. The profiles are: %s", f.profile, strings.Join(names, ", "))
	}
	return g, nil
}

func (f *allowFlags) allow(cmd *cobra.Command, args []string) error {
	dirs, err := outsideDirs()
	if err != nil {
		return err
	}
	like, err := f.like(cmd)
	if err != nil {
		return err
	}
	// $CORDON_STORE is for a server's entries, and must not swallow those that only a run reads.
	forRuns := like.Kind.InSandbox() || like.Kind == grant.Send || like.Kind == grant.Repository || cmp.Or(f.profile, f.run, f.workspace) != ""
	where := guard.Grants{Dirs: dirs}
	if f.source.isShared(dirs) && (!forRuns || cmd.Flags().Changed("store")) {
		db, err := f.source.edit(dirs)
		if err != nil {
			return err
		}
		defer db.Close()
		where.Shared = db
	} else if server, _ := dirs.Server(); server.URL != "" && !forRuns {
		fmt.Fprintf(cmd.ErrOrStderr(), "These entries hold only under \"cordon run\". Other calls are decided by %s, whose operator can allow them.\n", printable.Line(server.URL))
	}
	switch {
	case f.list && len(args) > 0:
		return errors.New("--list takes no arguments")
	case like.Kind == grant.Repository:
		return allowRepository(cmd, where, f.workspace, args, f.remove)
	case !f.list && len(args) == 0:
		return errors.New(`name a host, or a rule and its target (see "cordon allow --help")`)
	}
	extents, err := f.extents(where, like.Kind.IsLocal() || like.Kind == grant.Host && slices.ContainsFunc(args, isLocalPort))
	if err != nil {
		return err
	} else if f.list {
		return listAllowed(cmd, where, extents)
	}
	if like.Kind == grant.Exception && !f.remove { // the exceptions of a rule that is gone can still be removed
		if err := checkRuleExists(f.rule); err != nil {
			return err
		}
	}
	grants := make([]grant.Grant, len(args))
	for i, arg := range args {
		if grants[i], err = parseGrant(like, arg, extents[0].Workspace); err != nil {
			return err
		}
	}
	if f.remove {
		return revokeGrants(cmd, where, extents, grants)
	}
	return addGrants(cmd, where, extents, grants)
}

// isLocalPort reports whether a host is another spelling of --host-port, and so must reach no further.
func isLocalPort(arg string) bool {
	p, err := host.ParsePattern(arg)
	return err == nil && p.Port != 0 && !p.Excluded && host.IsLoopback(p.Name)
}

// extents returns where the entries go. Unless the flags say, --list and --remove look at all that hold here.
func (f *allowFlags) extents(where guard.Grants, isLocal bool) (extents []grant.Extent, _ error) {
	workspace, err := filepath.Abs(f.workspace)
	if err == nil {
		workspace, err = filepath.EvalSymlinks(workspace)
	}
	if err != nil {
		return nil, fmt.Errorf("find the workspace: %w", err)
	}
	here := grant.Extent{Scope: grant.Workspace, Workspace: workspace}
	runs := func(within grant.Extent) (extents []grant.Extent) {
		for _, run := range where.Runs(within) {
			extents = append(extents, grant.Extent{Scope: grant.Run, Workspace: run.Workspace, Run: run.ID})
		}
		return extents
	}
	always := grant.Extent{Scope: grant.Always, Workspace: workspace}
	switch scope := grant.Scope(f.scope); {
	case f.run != "":
		if extents = runs(grant.Extent{Scope: grant.Run, Run: f.run}); extents == nil {
			return nil, fmt.Errorf("%s is not going on: leave out --run to allow it for later runs", printable.Line(f.run))
		}
		return extents, nil
	case scope == grant.Run:
		if extents = runs(here); extents == nil {
			return nil, fmt.Errorf("no run is going on in %s: name its folder with --in", workspace)
		}
		return extents, nil
	case scope != "":
		here.Scope = scope
		return []grant.Extent{here}, here.Check()
	case where.Shared != nil && f.workspace == "":
		return []grant.Extent{always}, nil
	case f.list || f.remove:
		return append([]grant.Extent{always, here}, runs(here)...), nil
	case f.workspace != "" || isLocal:
		return []grant.Extent{here}, nil
	}
	return []grant.Extent{always}, nil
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
func parseGrant(g grant.Grant, arg, workspace string) (_ grant.Grant, err error) {
	g.Value = arg
	switch g.Kind {
	case grant.Request:
		request, err := grant.ParseRequest(g.Method, arg)
		request.Profile = g.Profile
		return request, err
	case grant.Call:
		err = policy.CheckCallID(arg)
	case grant.Exception, grant.ProviderTool:
		if arg == "" {
			err = errors.New("the target is empty")
		}
	case grant.HostPort, grant.Publish:
		port, _ := strconv.Atoi(arg)
		if g.Value = strconv.Itoa(port); port < 1 || port > 65535 {
			err = fmt.Errorf("%q is not a port between 1 and 65535", arg)
		}
	case grant.Read, grant.Write:
		if !filepath.IsAbs(arg) {
			here, _ := os.Getwd() // without it the path stays relative, and is refused
			arg = filepath.Join(safefile.Resolve(here), arg)
		}
		g.Value = filepath.Clean(arg)
	case grant.Show, grant.Unprotect:
		if g.Value, err = namedPath(arg, workspace); g.Kind == grant.Show {
			g.Value = grant.Shown(g.Value).Value
		}
	default:
		var pattern host.Pattern
		pattern, err = host.ParsePattern(arg)
		g.Value = pattern.String()
	}
	return g, err
}

// namedPath returns the one path that arg names, from the workspace.
func namedPath(arg, workspace string) (string, error) {
	path := filepath.Clean(strings.TrimPrefix(arg, workspace+string(filepath.Separator)))
	if !filepath.IsLocal(path) || path == "." {
		return "", fmt.Errorf("%s is not a path in the workspace, %s", arg, workspace)
	} else if strings.ContainsAny(filepath.ToSlash(path), `*?[\`) {
		return "", fmt.Errorf("%s would be read as a pattern: those belong in cordon.yaml", arg)
	}
	return filepath.ToSlash(path), nil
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

func addGrants(cmd *cobra.Command, where guard.Grants, extents []grant.Extent, grants []grant.Grant) error {
	var shortfalls []guard.Shortfall
	for _, e := range extents {
		outcome, err := where.Allow(cmd.Context(), e, grants...)
		if err != nil {
			return err
		}
		isNew := len(outcome.Changed) > 0
		for _, g := range grants {
			is := func(other grant.Grant) bool { return other.Value == g.Value && other.Path == g.Path }
			verb, i := "Already allowed", slices.IndexFunc(outcome.Changed, is)
			if i >= 0 {
				verb, outcome.Changed = "Allowed", slices.Delete(slices.Clone(outcome.Changed), i, i+1)
			}
			line := describeEntry(verb, e, g)
			if g.Kind == grant.Send {
				line = fmt.Sprintf("The runs that are going on now may send to %s, if it is an allowed host.", g)
			} else if slices.ContainsFunc(outcome.Shortfalls, func(s guard.Shortfall) bool { return is(s.Grant) }) {
				line = describeEntry("Saved, but not in force in every run", e, g)
			}
			if _, err := fmt.Fprintln(cmd.OutOrStdout(), printable.Line(line)); err != nil {
				return err
			}
			if g.Kind == grant.Host && g.Value == "localhost" {
				fmt.Fprintln(cmd.ErrOrStderr(), `That opens no local server to the sandbox's own connections: name its port, as in "cordon allow --host-port 5432".`)
			}
		}
		if kind := grants[0].Kind; (kind == grant.Read || kind == grant.Write) && isNew && len(where.Runs(e)) > len(outcome.Shortfalls) {
			fmt.Fprintln(cmd.OutOrStdout(), `A run that is going on cannot execute programs from there, as the kernel's rules are set at its start. "sh FILE" works.`)
		}
		shortfalls = append(shortfalls, outcome.Shortfalls...)
	}
	sayShortfalls(cmd, shortfalls)
	return nil
}

// revokeGrants takes each grant from all of extents that have it. It fails first if one is in none.
func revokeGrants(cmd *cobra.Command, where guard.Grants, extents []grant.Extent, grants []grant.Grant) error {
	found, missing := make([][]grant.Grant, len(extents)), slices.Clone(grants)
	for i, e := range extents {
		entries, err := where.List(cmd.Context(), e)
		if err != nil {
			return err
		}
		for _, g := range grants {
			if slices.ContainsFunc(entries, func(entry grant.Grant) bool {
				if e.Scope == grant.Run { // which has only one
					entry.Profile = g.Profile
				}
				return entry == g
			}) {
				found[i], missing = append(found[i], g), slices.DeleteFunc(missing, func(other grant.Grant) bool { return other == g })
			}
		}
	}
	if len(missing) > 0 {
		_, err := where.Revoke(cmd.Context(), extents[0], missing[0])
		return err
	}
	var shortfalls []guard.Shortfall
	for i, e := range extents {
		if len(found[i]) == 0 {
			continue
		}
		outcome, err := where.Revoke(cmd.Context(), e, found[i]...)
		if err != nil {
			return err
		}
		// A narrower entry that kept it in force may be the next to go.
		shortfalls = append(slices.DeleteFunc(shortfalls, func(s guard.Shortfall) bool {
			return slices.Contains(found[i], s.Grant) && (s.Run.ID == e.Run || e.Scope == grant.Workspace && s.Run.Workspace == e.Workspace)
		}), outcome.Shortfalls...)
		for _, g := range found[i] {
			fmt.Fprintln(cmd.OutOrStdout(), printable.Line(describeEntry("No longer allowed", e, g)))
		}
	}
	sayShortfalls(cmd, shortfalls)
	return nil
}

func describeEntry(verb string, e grant.Extent, g grant.Grant) string {
	if e.Scope == grant.Always {
		return verb + ": " + g.String()
	}
	return fmt.Sprintf("%s: %v, %v", verb, g, e)
}

func sayShortfalls(cmd *cobra.Command, shortfalls []guard.Shortfall) {
	for _, s := range shortfalls {
		fmt.Fprintln(cmd.ErrOrStderr(), printable.Line(s.String()))
	}
}

func allowRepository(cmd *cobra.Command, where guard.Grants, folder string, args []string, remove bool) (err error) {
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
	if g.Path, err = filepath.Abs(folder); err != nil {
		return err
	}
	if _, err = where.Add(cmd.Context(), g); err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "From the next run in %s, your SSH key and your forge's token are good for %s.\n",
			printable.Line(cmp.Or(folder, "this folder")), cmp.Or(g.Value, "no repository"))
	}
	return err
}

func listAllowed(cmd *cobra.Command, where guard.Grants, extents []grant.Extent) error {
	none := true
	for _, e := range extents {
		grants, err := where.List(cmd.Context(), e)
		if err != nil {
			return err
		}
		for _, g := range grants {
			line := g.String()
			if none = false; g.Kind == grant.Call {
				line += " (call)"
			}
			if e.Scope != grant.Always {
				line += ", " + e.String()
			}
			fmt.Fprintln(cmd.OutOrStdout(), printable.Line(line))
		}
	}
	if none {
		fmt.Fprintln(cmd.ErrOrStderr(), `"cordon allow" has no entries.`)
	}
	return nil
}
