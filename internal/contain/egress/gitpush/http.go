package gitpush

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

// IsPush reports whether any server could take r for a push.
func IsPush(r *http.Request) bool {
	const service = "git-receive-pack"
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), service) }
	segments := strings.FieldsFunc(strings.ToLower(r.URL.Path), func(c rune) bool { return strings.ContainsRune(`/\; `, c) })
	return r.ContentLength != 0 &&
		(slices.Contains(segments, service) || has(r.URL.Query().Get("service")) || slices.ContainsFunc(r.Header["Content-Type"], has))
}

// Request is a push over smart HTTP.
type Request struct {
	// Request holds the real credential. Judge puts back what it reads of the body.
	*http.Request
	// Repository and Held are as in Stream.
	Repository string
	Held       func(io.Reader) io.Reader
	// Send makes another request to the same server.
	Send func(*http.Request) (*http.Response, error)
}

// Judge decides on a push. After an error, too, it must not be sent.
func (g *Guard) Judge(r Request) (*Push, error) {
	if r.Header.Get("Content-Encoding") != "" {
		return nil, errUnreadable
	}
	p, body, err := g.JudgeStream(r.Context(), Stream{
		Body: r.Body, Repository: r.Repository, URL: r.URL.String(), Held: r.Held, UploadPack: r.uploadPack, LFSBatch: r.lfsBatch,
	})
	if err != nil {
		return nil, err
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{body, r.Body}
	return p, nil
}

func (r Request) uploadPack(ctx context.Context, query string) (io.ReadCloser, error) {
	reply, err := r.post(ctx, func(repository string) string { return repository + "/git-upload-pack" }, []byte(query), map[string]string{
		"Content-Type": "application/x-git-upload-pack-request", "Accept": "application/x-git-upload-pack-result", "Git-Protocol": "version=2",
	})
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

func (r Request) lfsBatch(ctx context.Context, request []byte) (*http.Response, error) {
	path := func(repository string) string {
		return strings.TrimSuffix(repository, ".git") + ".git/info/lfs/objects/batch"
	}
	return r.post(ctx, path, request, map[string]string{"Content-Type": LFSType, "Accept": LFSType})
}

// post sends a request to another of the same repository's paths, with the push's credential.
func (r Request) post(ctx context.Context, path func(repository string) string, body []byte, header map[string]string) (*http.Response, error) {
	const service = "/git-receive-pack"
	other := r.Clone(ctx)
	repository, usual := strings.CutSuffix(other.URL.Path, service)
	if !usual {
		return nil, errors.ErrUnsupported
	}
	other.URL.Path, other.URL.RawPath = path(repository), path(strings.TrimSuffix(other.URL.RawPath, service))
	other.Body, other.ContentLength, other.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	other.Header.Set("Accept-Encoding", "identity")
	for name, value := range header {
		other.Header.Set(name, value)
	}
	return r.Send(other)
}
