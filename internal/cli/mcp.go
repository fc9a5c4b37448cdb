package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/cordon/cordon/internal/adapter/mcp"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/store"
	"github.com/cordon/cordon/internal/run"
)

type mcpFlags struct {
	name, url, listen, session, home, profile string
	headers, headerVariables, hosts           []string
	sandbox                                   bool
}

func newMCPCommand() *cobra.Command {
	var f mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp --name NAME (-- COMMAND [ARG...] | --url URL)",
		Short: "Guard an MCP server",
		Long: `Stands between an MCP client and one server. It judges each call, marks results
that hold orders, and withholds tools that are poisoned or have changed. The
servers of one client share a session. "cordon install mcp" sets it up.

The client speaks to it on standard input and output, or with --listen over HTTP.`,
		Example: `  cordon mcp --name files -- mcp-server-filesystem .
  cordon mcp --name notes --sandbox --allow-host api.notes.example -- ./notes-server
  cordon mcp --name wiki --url https://wiki.example/mcp --header 'Authorization: Bearer ${WIKI_TOKEN}'
  cordon mcp --name wiki --url https://wiki.example/mcp --listen 127.0.0.1:8931`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.name, "name", "", "call the server `NAME` in pins, policies and the log")
	flags.StringVar(&f.url, "url", "", "reach the server by Streamable HTTP at `URL`")
	flags.StringArrayVar(&f.headers, "header", nil, "send the server the header `'NAME: VALUE'`; ${VARIABLE} is filled in")
	flags.StringArrayVar(&f.headerVariables, "header-from", nil, "send the server the variable `NAME` as the header of that name")
	flags.String("was", "", `what "cordon uninstall" makes of this server`)
	flags.MarkHidden("was")
	flags.StringVar(&f.listen, "listen", "", "with --url, serve clients at the loopback `ADDRESS:PORT`")
	flags.StringVar(&f.session, "session", "", "share the session `ID`, instead of that of the client's process")
	flags.StringVar(&f.home, "home", "", "use `FOLDER` as "+config.HomeVariable)
	flags.BoolVar(&f.sandbox, "sandbox", false, `contain the server as "cordon run" does`)
	flags.StringVar(&f.profile, "profile", "", "with --sandbox, use the profile `NAME`")
	flags.StringSliceVar(&f.hosts, "allow-host", nil, "with --sandbox, let the server reach `HOST[:PORT]`")
	return cmd
}

func (f *mcpFlags) check(args []string) error {
	switch {
	case f.name == "":
		return errors.New(`give the server a name, as in "cordon mcp --name files -- COMMAND"`)
	case (f.url == "") == (len(args) == 0):
		return errors.New(`give either the server's command, after "--", or its --url`)
	case f.url == "" && (f.listen != "" || len(f.headers)+len(f.headerVariables) > 0):
		return errors.New("--listen, --header and --header-from need --url")
	case f.url != "" && f.sandbox:
		return errors.New("--sandbox needs a command: a server at a URL runs elsewhere")
	case !f.sandbox && (f.profile != "" || len(f.hosts) > 0):
		return errors.New("--profile and --allow-host need --sandbox")
	}
	return store.CheckName("--name", f.name)
}

func (f *mcpFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(args); err != nil {
		return err
	}
	proxy, err := f.proxy()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if f.url == "" {
		server, err := f.command(args)
		if err != nil {
			return err
		}
		return proxy.ServeCommand(ctx, os.Stdin, os.Stdout, server)
	}
	for _, name := range f.headerVariables {
		if _, set := os.LookupEnv(name); set {
			f.headers = append(f.headers, name+": ${"+name+"}")
		} else { // as inside "cordon run", which leaves a key out of the client's settings
			fmt.Fprintf(os.Stderr, "cordon: the variable %q is not set, so that header is not sent\n", name)
		}
	}
	header, err := parseHeaders(f.headers)
	if err != nil {
		return err
	}
	server, err := mcp.NewEndpoint(f.url, header)
	switch {
	case err != nil:
		return err
	case f.listen != "":
		return listenForMCP(ctx, f.listen, proxy, server)
	}
	return proxy.ServeURL(ctx, os.Stdin, os.Stdout, server)
}

func (f *mcpFlags) proxy() (*mcp.Proxy, error) {
	// Codex passes a server only a few variables, TMPDIR among them.
	if socket := run.SocketBeside(os.TempDir()); socket != "" && os.Getenv(daemon.SocketVariable) == "" {
		os.Setenv(daemon.SocketVariable, socket)
	}
	if f.home != "" {
		os.Setenv(config.HomeVariable, f.home)
	}
	dirs, err := config.Locate()
	if err != nil {
		return nil, err
	}
	session := guard.Request{Session: cmp.Or(f.session, mcp.ClientSession())}
	if session.Workspace, err = os.Getwd(); err != nil {
		return nil, err
	}
	session.Home, _ = os.UserHomeDir()
	var plain []string // the daemon outlives this server, and has no use for its keys
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); secret.IsVariable(name) {
			session.Secrets = append(session.Secrets, variable)
		} else if !slices.Contains(f.headerVariables, name) {
			plain = append(plain, variable)
		}
	}
	firewall := daemon.Client{Dirs: dirs, Environ: func() []string { return plain }}
	return &mcp.Proxy{Name: f.name, Firewall: firewall, Session: session, Log: os.Stderr}, nil
}

func (f *mcpFlags) command(args []string) (*exec.Cmd, error) {
	switch contained := daemon.InSandbox(); {
	case !f.sandbox, contained && f.profile == "": // the agent's sandbox holds its servers too
		return exec.Command(args[0], args[1:]...), nil
	case contained:
		return nil, errors.New(`--profile cannot be enforced inside "cordon run", whose own profile applies`)
	}
	self, err := os.Executable()
	flags := []string{"run", "--profile", cmp.Or(f.profile, "default")}
	for _, name := range f.hosts {
		flags = append(flags, "--allow-host", name)
	}
	return exec.Command(self, slices.Concat(flags, []string{"--"}, args)...), err
}

// parseHeaders never quotes a value, which is likely to be a key.
func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, rest, found := strings.Cut(line, ":")
		var value string
		for {
			before, after, _ := strings.Cut(rest, "${")
			variable, after, closed := strings.Cut(after, "}")
			if !closed {
				break
			}
			content, set := os.LookupEnv(variable)
			if !set {
				return nil, fmt.Errorf("a header needs the variable %s, which is not set", variable)
			}
			value, rest = value+before+content, after
		}
		if value = strings.TrimSpace(value + rest); !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("--header %d is not of the form 'NAME: VALUE'", i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}

func listenForMCP(ctx context.Context, address string, proxy *mcp.Proxy, server *mcp.Endpoint) error {
	name, port, err := net.SplitHostPort(address)
	if name = cmp.Or(name, "127.0.0.1"); err != nil || !isLoopbackAddress(name) {
		return fmt.Errorf("--listen takes a loopback address and a port, such as 127.0.0.1:8931, not %q", address)
	}
	l, err := net.Listen("tcp", net.JoinHostPort(name, port))
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "cordon: serving MCP at http://%s/mcp\n", l.Addr())
	return proxy.Serve(ctx, l, server)
}

func isLoopbackAddress(name string) bool {
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}
