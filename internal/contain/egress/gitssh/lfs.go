package gitssh

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/cordon/cordon/internal/contain/egress"
)

var errNoLogin = errors.New("the server gave no login for LFS")

// authenticate tells git-lfs where its server is. The login stays with the proxy: on GitLab, it is
// good for all of the user's repositories.
func (s *session) authenticate(ctx context.Context, upload bool) (status int, _ error) {
	operation := egress.LFSDownload
	if upload {
		operation = egress.LFSUpload
	}
	server, err := s.logIn(ctx, operation, s.stderr)
	if errors.Is(err, errNoLogin) { // ssh has said why
		return failed, nil
	} else if err != nil {
		return 0, err
	}
	json.NewEncoder(s.stdout).Encode(server)
	return 0, nil
}

func (s *session) logIn(ctx context.Context, operation string, stderr io.Writer) (login egress.LFSAction, _ error) {
	const maxAnswer = 64 << 10
	if s.Proxy == nil {
		return login, errors.New("LFS needs Cordon's proxy, which allow_network has turned off")
	}
	server, err := s.start(ctx, s.remote, call{service: lfsAuthenticate, operation: operation, stderr: stderr})
	if err != nil {
		return login, err
	}
	defer server.Close()
	if server.in.Close(); json.NewDecoder(io.LimitReader(server, maxAnswer)).Decode(&login) != nil {
		return login, errNoLogin
	}
	if login.Href == "" { // git-lfs's own guess
		web := s.remote.Web()
		web.Path = "/" + s.remote.Repository() + ".git/info/lfs"
		login.Href = web.String()
	}
	return s.Proxy.AllowLFS(s.remote.Host(), operation, login)
}

func (s *session) askLFS(ctx context.Context, request []byte) (_ *http.Response, err error) {
	if s.lfs.Href == "" {
		if s.lfs, err = s.logIn(ctx, egress.LFSDownload, nil); err != nil {
			return nil, err
		}
	}
	return s.Proxy.AskLFS(ctx, s.lfs, request)
}
