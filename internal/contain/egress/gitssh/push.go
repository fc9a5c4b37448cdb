package gitssh

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

// push sends the server nothing until the guard has passed the client's commands.
func (s *session) push(ctx context.Context) (status int, _ error) {
	server, err := s.start(ctx, s.remote, call{service: receivePack, stderr: s.stderr})
	if err != nil {
		return 0, err
	}
	defer server.Close()
	if gitpush.CopyList(s.stdout, server) != nil { // the refs
		return failed, nil
	}
	s.conn.SetReadDeadline(time.Now().Add(ioTimeout))
	if _, err := s.stdin.Peek(1); err != nil { // git has given up
		return failed, nil
	}
	push, body, err := s.Pushes.JudgeStream(ctx, gitpush.Stream{
		Body: s.stdin, Repository: s.remote.Name(), URL: s.remote.String(), UploadPack: s.askUploadPack, LFSBatch: s.askLFS,
	})
	if err != nil {
		return 0, err
	}
	if push.Refused != "" {
		s.reject(push)
		return 0, nil
	}
	s.conn.SetReadDeadline(time.Time{})
	if tips := push.Tips(); len(tips) > 0 {
		if err := s.BeforeContact(egress.Contact{Host: s.remote.Host(), Pushes: tips}); err != nil {
			return 0, err
		}
	}
	var report head
	status = server.relay(body, io.MultiWriter(&report, s.stdout))
	push.Reported(report.kept.Bytes())
	return status, nil
}

func (s *session) reject(push *gitpush.Push) {
	message := "Cordon blocked " + s.remote.Host().Name + ": " + printable.Line(push.Refused) + "."
	if len(push.Grants) > 0 {
		message += " The user can lift this from outside with: " + grant.Command(push.Grants...)
	}
	drained := make(chan struct{})
	go func() { io.Copy(io.Discard, s.stdin); close(drained) }() // git reads the report only after it has sent everything
	s.stdout.Write(push.Rejection(message))
	<-drained
}

// askUploadPack needs a server that accepts the variable GIT_PROTOCOL, as forges do.
func (s *session) askUploadPack(ctx context.Context, query string) (io.ReadCloser, error) {
	server, err := s.start(ctx, s.remote, call{service: uploadPack, version2: true})
	if err != nil {
		return nil, err
	}
	if err = gitpush.CopyList(io.Discard, server); err == nil { // its capabilities
		_, err = io.WriteString(server.in, query)
	}
	if server.in.Close(); err != nil {
		server.Close()
		return nil, err
	}
	return server, nil
}

// head keeps the start of what is written to it.
type head struct{ kept bytes.Buffer }

func (h *head) Write(b []byte) (int, error) {
	const limit = 4 << 20
	h.kept.Write(b[:min(len(b), limit-h.kept.Len())])
	return len(b), nil
}
