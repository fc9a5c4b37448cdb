package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/eval/bench"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/pin"
	"github.com/cordon/cordon/internal/guard/store"
)

const maxConsoleConnections = 1024

func newConsoleCommand() *cobra.Command {
	var (
		listen string
		source storeFlag
	)
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Review runs, watch sessions and answer approvals in a browser",
		Long: `Serves the console on this machine's loopback until it is interrupted, and prints
a link with a new token. The token is written nowhere else: whoever has the link
can approve calls and lift blocks, so keep it from your agents.`,
		Example: `  cordon console
  cordon console --listen 127.0.0.1:7780    # a fixed port, to forward over SSH
  cordon console --store postgres://cordon@db.example/cordon`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serveConsole(cmd, listen, source) },
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the loopback `ADDRESS`; port 0 is any free one")
	source.register(cmd)
	return cmd
}

func serveConsole(cmd *cobra.Command, listen string, source storeFlag) error {
	dirs, err := outsideDirs()
	if err != nil {
		return err
	}
	if name, _, err := net.SplitHostPort(listen); err != nil || !host.IsLoopback(name) {
		return fmt.Errorf(`--listen %q is no loopback address and port, such as 127.0.0.1:7780; "cordon serve" serves the console to other machines`, listen)
	}
	source.noteServer(cmd)
	db, err := source.edit(dirs)
	if err != nil {
		return err
	}
	var current atomic.Pointer[store.Store]
	current.Store(db)
	defer func() { current.Load().Close() }()
	// It makes no new store: the files may be half moved, and a daemon may still be saving their last records.
	reopen := func() (*store.Store, error) {
		next, err := source.open(store.Open)
		if err == nil {
			current.Store(next)
		}
		return next, err
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	token, authorize := console.NewToken(userName())
	mux := http.NewServeMux()
	mux.Handle(console.Path, console.New(console.Options{
		Store: db, Dirs: dirs, OwnFiles: !source.isShared(dirs), Reopen: reopen, Authorize: authorize, Scorecard: builtInScorecard,
		Exemptions: func(db *store.Store) pin.Exemptions { return guard.Exemptions{Grants: source.grants(dirs, db)} },
	}))
	mux.Handle("GET /{$}", http.RedirectHandler(console.Path, http.StatusFound))
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { server.Close() })
	fmt.Fprintln(cmd.ErrOrStderr(), "Open this link. It works until you press Ctrl-C here.")
	fmt.Fprintln(cmd.OutOrStdout(), console.Link("http://"+listener.Addr().String(), token))
	if err := server.Serve(throttle.Listener(listener, maxConsoleConnections, nil)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func builtInScorecard() (json.RawMessage, error) {
	card, err := bench.BuiltIn()
	if err != nil {
		return nil, err
	}
	return json.Marshal(card)
}
