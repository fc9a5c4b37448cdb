// Package gitssh lets git in a sandbox reach the workspace's repository over SSH, with a key that stays
// outside. Git runs [Helper] in place of ssh, and the helper hands its streams to a [Broker], which
// runs the real program.
//
// The sandbox chooses one of the broker's remotes and one of git's services. No text of its own goes
// into ssh's arguments or environment, or into the command that the server runs.
package gitssh

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

const (
	uploadPack      = "git-upload-pack"
	receivePack     = "git-receive-pack"
	lfsAuthenticate = "git-lfs-authenticate"
	lfsTransfer     = "git-lfs-transfer"

	maxSessions = 8
	// ioTimeout bounds the wait for the helper's request, and for the part of a push that is judged.
	ioTimeout = 5 * time.Minute
	// failed is ssh's exit status for an error of its own.
	failed = 255
)

// Broker serves one sandbox. Only Proxy may be nil.
type Broker struct {
	Remotes  []gitremote.URL
	ReadOnly bool
	// Program gives the user's ssh, or says why it may not be run.
	Program func() (Program, error)
	Pushes  *gitpush.Guard
	// Proxy says whether a host is closed, and carries LFS. Without one, LFS is refused.
	Proxy *egress.Proxy
	// BeforeContact is as in egress.Config.
	BeforeContact func(egress.Contact) error
	// OnRefuse is told of each refusal that neither Pushes nor Proxy reports.
	OnRefuse func(why string)
}

// request is the helper's first line. Git's own stream follows it.
type request struct {
	Remote, Service string
	// Operation is LFS's.
	Operation string
	Version2  bool
}

// Serve answers helpers until ctx ends. It closes l, and returns once each ssh has ended.
func (b *Broker) Serve(ctx context.Context, l net.Listener) {
	context.AfterFunc(ctx, func() { l.Close() })
	var sessions sync.WaitGroup
	defer sessions.Wait()
	slots := make(chan struct{}, maxSessions)
	for conn, err := l.Accept(); !errors.Is(err, net.ErrClosed); conn, err = l.Accept() {
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors
			continue
		}
		slots <- struct{}{}
		sessions.Go(func() { b.serve(ctx, conn); <-slots })
	}
}

// session is one run of the helper.
type session struct {
	*Broker
	conn           net.Conn
	stdin          *bufio.Reader
	stdout, stderr io.Writer
	remote         gitremote.URL
	lfs            egress.LFSAction // once a push has needed it
}

func (b *Broker) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	in, out := bufio.NewReader(conn), &frames{to: conn}
	s := &session{Broker: b, conn: conn, stdin: in, stdout: out.stream(stdoutFrame), stderr: out.stream(stderrFrame)}
	var req request
	conn.SetReadDeadline(time.Now().Add(ioTimeout))
	if line, err := in.ReadSlice('\n'); err != nil || json.Unmarshal(line, &req) != nil {
		return
	}
	conn.SetReadDeadline(time.Time{})
	status, err := s.run(ctx, req)
	if refusal, reported := errors.AsType[egress.Refusal](err); reported {
		fmt.Fprintln(s.stderr, refusal)
	} else if err != nil && ctx.Err() == nil {
		b.OnRefuse(err.Error())
		fmt.Fprintf(s.stderr, "Cordon blocked git over SSH: %v.\n", err)
	}
	if err != nil {
		status = failed
	}
	out.stream(exitFrame).Write([]byte{byte(status)})
}

func (s *session) run(ctx context.Context, req request) (status int, err error) {
	asked, ok := gitremote.Parse(req.Remote)
	i := slices.IndexFunc(s.Remotes, asked.Same)
	lfs := req.Service == lfsAuthenticate && (req.Operation == egress.LFSDownload || req.Operation == egress.LFSUpload)
	switch {
	case !ok || i < 0:
		return 0, errors.New("your key serves only the workspace's repository")
	case req.Service == lfsTransfer:
		return failed, nil // git-lfs tries this first, and then does without
	case req.Service != uploadPack && req.Service != receivePack && !lfs:
		return 0, errors.New("your key serves only git's fetch and push, and LFS")
	case s.ReadOnly && (req.Service == receivePack || lfs && req.Operation == egress.LFSUpload):
		return 0, errors.New("this run may only read")
	}
	if s.remote = s.Remotes[i]; s.Proxy != nil {
		var done func()
		if ctx, done, err = s.Proxy.Admit(ctx, s.remote.Host()); err != nil {
			return 0, err
		}
		defer done()
	}
	switch {
	case lfs:
		return s.authenticate(ctx, req.Operation == egress.LFSUpload)
	case req.Service == receivePack:
		return s.push(ctx)
	}
	return s.fetch(ctx, req.Version2)
}

func (s *session) fetch(ctx context.Context, version2 bool) (status int, _ error) {
	contact := egress.Contact{Host: s.remote.Host(), Fetches: true, StartsFetch: true}
	if err := s.BeforeContact(contact); err != nil {
		return 0, err
	}
	server, err := s.start(ctx, s.remote, call{service: uploadPack, version2: version2, stderr: s.stderr})
	if err != nil {
		return 0, err
	}
	return server.relay(s.stdin, s.stdout), nil
}

// Advertisement returns the first n bytes of a remote's list of refs, for Cordon's own use.
func (b *Broker) Advertisement(ctx context.Context, remote gitremote.URL, n int64) ([]byte, error) {
	i := slices.IndexFunc(b.Remotes, remote.Same)
	if i < 0 {
		return nil, errors.New("it is not the workspace's repository")
	}
	server, err := b.start(ctx, b.Remotes[i], call{service: uploadPack})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	io.WriteString(server.in, "0000") // ask for nothing
	return io.ReadAll(io.LimitReader(server, n))
}
