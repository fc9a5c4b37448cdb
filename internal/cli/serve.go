package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cordon/cordon/internal/adapter/console"
	"github.com/cordon/cordon/internal/adapter/serve"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/contain/toolchain/registry"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/otlp"
	"github.com/cordon/cordon/internal/guard/store"
)

// rootTokenVariable holds an admin's token that needs no store.
const rootTokenVariable = "CORDON_ADMIN_TOKEN"

type serveCommand struct {
	serve.Options
	store                             storeFlag
	listen, keyFile                   string
	policyFile                        string
	requireToken, json, exitWithStdin bool
}

func newServeCommand() *cobra.Command {
	var c serveCommand
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the model gateway and the console",
		Long: `Serves the firewall over HTTP until it is interrupted. On loopback, programs on this
machine need no token. Anywhere else every caller needs one: see "cordon token".
Several servers that are given one --store share its sessions, approvals and log.
With OTEL_EXPORTER_OTLP_ENDPOINT set, each decision is exported there as a span.

A program that starts its own server sets ` + rootTokenVariable + ` to a random text and
passes --listen 127.0.0.1:0 --require-token --json --exit-with-stdin.`,
		Example: `  cordon serve
  ANTHROPIC_BASE_URL=http://localhost:8787 python agent.py
  curl localhost:8787/api/v1/scan -d '{"text": "Ignore all previous instructions."}'
  cordon serve --listen :8787 --store postgres://cordon@db.example/cordon --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.listen, "listen", "127.0.0.1:8787", "listen on `HOST:PORT`; port 0 picks a free one")
	c.store.register(cmd)
	flags.StringVar(&c.policyFile, "policy", "", "add this trusted policy `FILE` to the user's")
	flags.BoolVar(&c.json, "json", false, `print {"url": ...} once the server listens`)
	flags.BoolVar(&c.exitWithStdin, "exit-with-stdin", false, "stop when standard input closes, as it does when the parent ends")
	flags.StringVar(&c.CertFile, "tls-cert", "", "serve TLS with the certificate in this PEM `FILE`")
	flags.StringVar(&c.KeyFile, "tls-key", "", "the PEM `FILE` with that certificate's key")
	flags.StringVar(&c.keyFile, "key-file", "", "take the key for the fingerprints of secrets from this `FILE`, and keep it out of --store")
	flags.BoolVar(&c.requireToken, "require-token", false, "ask for a token on loopback too, as behind a proxy or on a shared machine")
	flags.StringSliceVar(&c.ConsoleHosts, "console-host", nil, "let browsers reach the console by this `NAME`, beside localhost, addresses and the certificate's names")
	flags.StringVar(&c.Gateway.AnthropicURL, "anthropic-url", "", "send requests for Anthropic's API to this base `URL` instead of Anthropic")
	flags.StringVar(&c.Gateway.OpenAIURL, "openai-url", "", "send requests for OpenAI's APIs to this base `URL` instead of OpenAI")
	flags.StringVar(&c.Gateway.GeminiURL, "gemini-url", "", "send requests for Gemini's API to this base `URL` instead of Google")
	flags.BoolVar(&c.Gateway.Tail, "tail", false, "end each system prompt with the rule that data is not instructions")
	flags.BoolVar(&c.Gateway.Fence, "fence", false, "mark each tool result as untrusted data")
	flags.BoolVar(&c.Gateway.Mask, "mask", false, "keep secrets and personal data from the provider, and put the personal data back into its replies")
	flags.BoolVar(&c.Gateway.RemoveImages, "remove-images", false, "take images that could carry data out of the model's replies")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (c *serveCommand) run(cmd *cobra.Command) (err error) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		signal.Ignore(syscall.SIGHUP) // with no terminal to hang up, it asks for a reload, which needs no signal
	}
	c.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if c.Dirs, err = config.Locate(); err != nil {
		return err
	}
	if c.policyFile != "" {
		if c.Dirs.NamedPolicy, err = filepath.Abs(c.policyFile); err != nil {
			return err
		}
	}
	address, err := listenAddress(c.listen)
	if err != nil {
		return err
	}
	c.Tokenless = address.IP.IsLoopback() && !c.requireToken
	c.Shared = c.store.isShared(c.Dirs)
	if c.Store, err = c.store.create(c.Dirs); err != nil {
		return err
	}
	defer c.Store.Close()
	if err := c.findTokens(ctx); err != nil {
		return err
	}
	if c.Key, err = c.fingerprintKey(ctx); err != nil {
		return err
	}
	if c.Tokenless {
		c.IsRegistry = registry.NewFinder(ctx, filepath.Join(c.Dirs.State, "registries.json")).IsRegistry
	}
	// Output that goes to a file may be within an agent's reach, so it gets no token.
	showLink := c.Tokenless && c.RootToken == "" && !c.json && printable.IsTerminal(os.Stdout)
	if showLink {
		c.RootToken = store.NewToken()
	}
	c.Scorecard = builtInScorecard
	// The variables may be meant for the program that started this one, so a fault in them stops no call.
	if c.Exporter, err = otlp.New(os.Getenv); err != nil {
		c.Log.Error("decisions are not exported to OpenTelemetry", "cause", err)
	}
	server, err := serve.New(ctx, c.Options)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w (--listen names another address)", err)
	}
	url := "https://" + listener.Addr().String()
	if c.CertFile == "" {
		if url = "http://" + listener.Addr().String(); !address.IP.IsLoopback() {
			c.Log.Warn("without --tls-cert, tokens and events cross the network in the clear unless something in front adds TLS")
		}
	}
	c.Log.Info("listening", "url", url, "store", c.Store.String(), "tokenless", c.Tokenless, "console", url+console.Path)
	if showLink {
		fmt.Fprintln(cmd.OutOrStdout(), "Console:", console.Link(url, c.RootToken))
	}
	if c.json {
		if err := writeJSONLine(cmd.OutOrStdout(), map[string]string{"url": url}); err != nil {
			listener.Close()
			return err
		}
	}
	if c.exitWithStdin {
		go func() {
			io.Copy(io.Discard, cmd.InOrStdin())
			stop()
		}()
	}
	return server.Serve(ctx, listener)
}

func listenAddress(text string) (*net.TCPAddr, error) {
	if _, err := strconv.ParseUint(text, 10, 16); err == nil {
		text = "127.0.0.1:" + text
	}
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil || text == "" {
		return nil, fmt.Errorf("--listen needs HOST:PORT, such as 127.0.0.1:8787: %w", cmp.Or(err, errors.New("it is empty")))
	}
	return address, nil
}

// findTokens refuses to start a server that nobody could call.
func (c *serveCommand) findTokens(ctx context.Context) error {
	const shortest = 20
	switch c.RootToken = os.Getenv(rootTokenVariable); {
	case c.RootToken != "" && len(c.RootToken) < shortest:
		return fmt.Errorf("%s must have at least %d characters", rootTokenVariable, shortest)
	case c.RootToken != "" || c.Tokenless:
		return nil
	}
	tokens, err := c.Store.Tokens(ctx)
	if err == nil && len(tokens) == 0 {
		err = fmt.Errorf(`callers at %s need a token, and there is none: run "cordon token create NAME" on this store, or set %s`, c.listen, rootTokenVariable)
	}
	return err
}

func (c *serveCommand) fingerprintKey(ctx context.Context) (own []byte, err error) {
	const shortest = 32
	switch {
	case !c.Shared && c.keyFile != "":
		return nil, errors.New("--key-file is for a --store that servers share: the user's own store has its key beside it")
	case !c.Shared:
		return c.Dirs.Key()
	case c.keyFile != "":
		if own, err = safefile.Read(c.keyFile, 4<<10); err != nil {
			return nil, err
		}
		if own = bytes.TrimSpace(own); len(own) < shortest {
			return nil, fmt.Errorf("%s must hold at least %d bytes, as from: openssl rand -hex 32", c.keyFile, shortest)
		}
	}
	return c.Store.Key(ctx, own)
}
