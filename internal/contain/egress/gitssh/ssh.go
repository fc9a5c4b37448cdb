package gitssh

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/process"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

// Program is the user's ssh. No contained command may have had a say in it.
type Program struct {
	// Args are its full path and the user's own arguments.
	Args []string
	Env  []string
}

// options keep ssh from asking, from trusting a new host, and from giving the server anything but the one command.
var options = []string{
	"BatchMode=yes", "StrictHostKeyChecking=yes", "UpdateHostKeys=no", "ConnectTimeout=30", "RequestTTY=no", "ForwardAgent=no",
	"ForwardX11=no", "ClearAllForwardings=yes", "Tunnel=no", "GSSAPIDelegateCredentials=no", "PermitLocalCommand=no",
	"ControlMaster=no", "RemoteCommand=none", "SendEnv=GIT_PROTOCOL",
}

// call is a service to run on the server. Its texts are constants.
type call struct {
	service, operation string
	version2           bool
	stderr             io.Writer
}

func (p Program) args(remote gitremote.URL, c call) []string {
	var fixed []string
	for _, option := range options {
		fixed = append(fixed, "-o", option)
	}
	at := len(p.Args) // a wrapper has arguments of its own
	if filepath.Base(p.Args[0]) == "ssh" {
		at = 1 // an option's first value counts
	}
	command := c.service + " '" + remote.Path() + "'"
	if c.service == lfsAuthenticate {
		command = c.service + " " + remote.Path() + " " + c.operation // as git-lfs writes it
	}
	return slices.Concat(p.Args[:at], fixed, p.Args[at:], remote.SSHArgs(), []string{command})
}

// server is a running ssh. Reading it gives the service's output.
type server struct {
	io.Reader
	in   io.WriteCloser
	wait func() (status int)
	kill context.CancelFunc
}

func (b *Broker) start(ctx context.Context, remote gitremote.URL, c call) (*server, error) {
	program, err := b.Program()
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	args := program.args(remote, c)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = "/", c.stderr, time.Second
	cmd.Env = slices.DeleteFunc(slices.Clone(program.Env), func(v string) bool { return strings.HasPrefix(v, "GIT_PROTOCOL=") })
	if c.version2 {
		cmd.Env = environ.With(cmd.Env, "GIT_PROTOCOL=version=2")
	}
	process.Detach(cmd)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	context.AfterFunc(ctx, func() { out.Close() }) // a shared connection's master holds the pipe too
	return &server{Reader: out, in: in, kill: kill, wait: sync.OnceValue(func() int {
		defer kill()
		cmd.Wait()
		return cmd.ProcessState.ExitCode() & failed
	})}, nil
}

// relay joins the client to the service until that ends, and returns its exit status.
func (s *server) relay(from io.Reader, to io.Writer) int {
	go func() { io.Copy(s.in, from); s.in.Close() }()
	if _, err := io.Copy(to, s); err != nil {
		s.kill()
	}
	return s.wait()
}

// Close ends ssh, if it is still running.
func (s *server) Close() error {
	s.kill()
	s.wait()
	return nil
}
