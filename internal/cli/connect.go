package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/store"
)

func newConnectCommand() *cobra.Command {
	var (
		caFile string
		remove bool
	)
	cmd := &cobra.Command{
		Use:   "connect [URL]",
		Short: "Let a server decide for this user's hooks and MCP proxies",
		Long: `Reads a token from standard input, tries it on the "cordon serve" at URL, and keeps
both. From then on that server's policy applies and its log is written, in place of
this machine's. Without a URL, says who decides now.`,
		Example: `  cordon connect https://cordon.example --ca company.pem < build-7.token
  cordon connect
  cordon connect --remove`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := outsideDirs()
			if err != nil {
				return err
			}
			var server config.Server
			switch {
			case len(args) == 1 && remove:
				err = errors.New("--remove takes no URL")
			case len(args) == 1:
				server, err = readServer(cmd, args[0], caFile)
			case caFile != "":
				err = errors.New("--ca needs a URL")
			case remove:
				if err = os.Remove(dirs.ServerFile()); errors.Is(err, fs.ErrNotExist) {
					err = nil
				}
			default:
				server, err = dirs.Server()
			}
			if err != nil {
				return err
			}
			state, err := tryServer(cmd.Context(), server)
			if err == nil && len(args) == 1 {
				err = dirs.SetServer(server)
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), printable.Line(state))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&caFile, "ca", "", "trust the authorities in this PEM `FILE`, in place of the system's")
	cmd.Flags().BoolVar(&remove, "remove", false, "decide on this machine again")
	return cmd
}

func readServer(cmd *cobra.Command, url, caFile string) (config.Server, error) {
	server := config.Server{URL: strings.TrimRight(url, "/"), Token: "unread"}
	if caFile != "" {
		pem, err := safefile.Read(caFile, 512<<10)
		if err != nil {
			return server, err
		}
		server.CA = string(pem) + "\n" // an empty file is not the system's authorities
	}
	if err := server.Check(); err != nil {
		return server, err
	}
	if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		fmt.Fprint(cmd.ErrOrStderr(), "Token: ")
	}
	for lines := bufio.NewScanner(safefile.TextReader(io.LimitReader(cmd.InOrStdin(), 4<<10))); lines.Scan(); {
		if server.Token = strings.TrimSpace(lines.Text()); server.Token != "" {
			return server, server.Check()
		}
	}
	return server, errors.New(`standard input holds no token: "cordon token create" makes one`)
}

// tryServer says in a sentence who decides.
func tryServer(ctx context.Context, server config.Server) (string, error) {
	if server.URL == "" {
		return "This machine decides for itself.", nil
	}
	ctx, cancel := guard.WithIdleTimeout(ctx, 10*time.Second)
	defer cancel()
	who, err := daemon.Who(ctx, server)
	if err == nil && who.Role != store.Agent {
		err = errors.New("that is an admin's token or an application's, with which an agent that found it could approve its own calls: use one made without --admin or --app")
	}
	return fmt.Sprintf("%s decides for this user's hooks and MCP proxies, as the client %s.", server.URL, who.Name), err
}
