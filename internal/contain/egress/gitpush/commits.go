package gitpush

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// maxSteps bounds the commits and parents that are looked at for one push.
const maxSteps = 1_000_000

var errTooLong = errors.New("its history takes too long to search")

// commits finds the commits for one push, cheapest source first: its pack, the workspace, and then the
// server, which has what a shallow clone or another clone lacks. Each is checked against its hash, so
// no source has to be trusted.
type commits struct {
	ctx    context.Context
	local  func(gitobject.ID) (gitobject.Object, error)
	server *server

	body   io.Reader // until pack is opened
	pack   *gitobject.Pack
	inPack map[gitobject.ID]gitobject.Object
	// pastCommits is set at the first tree or blob.
	pastCommits bool
	steps       int
}

func newCommits(ctx context.Context, pack io.Reader, local func(gitobject.ID) (gitobject.Object, error), s *server) *commits {
	return &commits{ctx: ctx, local: local, server: s, body: pack, inPack: map[gitobject.ID]gitobject.Object{}}
}

func (s *commits) get(id gitobject.ID) (commit, error) {
	if c, ok := s.pushed(id); ok {
		return c, nil
	}
	if s.exhausted() {
		return commit{}, errTooLong
	}
	if o, err := s.outsidePack(id); err == nil {
		return s.parse(id, o)
	}
	for s.pack != nil && s.inPack[id].Type == "" && !s.exhausted() {
		s.readNext()
	}
	if c, ok := s.pushed(id); ok {
		return c, nil
	}
	return commit{}, fmt.Errorf("neither the push, the workspace nor the server gave commit %s", Short(id))
}

func (s *commits) exhausted() bool { return s.steps > maxSteps || s.ctx.Err() != nil }

func (s *commits) parse(id gitobject.ID, o gitobject.Object) (commit, error) {
	c, err := gitobject.ParseCommit(o.Content)
	if s.steps += 1 + len(c.Parents); err != nil || o.Type != "commit" {
		return commit{}, fmt.Errorf("%s is no commit", Short(id))
	}
	return commit{id, c}, nil
}

// pushed looks for id among the commits at the start of the pack. It stops there, so a large pack
// costs no more than a small one.
func (s *commits) pushed(id gitobject.ID) (commit, bool) {
	if s.body != nil {
		s.pack, _ = gitobject.NewPack(s.body, id.Format(), s.outsidePack)
		s.body = nil
	}
	for !s.exhausted() {
		if o, ok := s.inPack[id]; ok {
			c, err := s.parse(id, o)
			return c, err == nil
		}
		if s.pack == nil || s.pastCommits {
			break
		}
		s.readNext()
	}
	return commit{}, false
}

func (s *commits) readNext() {
	switch id, o, err := s.pack.Next(); err {
	case nil:
		s.inPack[id] = o
	case gitobject.ErrSkipped:
		s.pastCommits = true
	default: // ignore a damaged pack: the server will report it
		s.pack = nil
	}
}

func (s *commits) outsidePack(id gitobject.ID) (gitobject.Object, error) {
	if s.local != nil && !s.server.hasFetched(id) {
		if o, err := s.local(id); err == nil {
			return o, nil
		} else if !errors.Is(err, gitobject.ErrMissing) {
			s.local = nil // a damaged repository could stall each time
		}
	}
	return s.server.commit(s.ctx, id)
}
