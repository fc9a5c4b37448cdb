package gitpush

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// Bounds on what one push has the server send.
const (
	maxFetches     = 50
	mostPerFetch   = 20_000
	maxFetchedSize = 64 << 20
)

// server fetches commits from the repository that is pushed to, by version 2 of git's protocol.
type server struct {
	ask func(ctx context.Context, query string) (io.ReadCloser, error)

	fetched       map[gitobject.ID]gitobject.Object
	fetches, size int
	cannotFilter  bool
}

func (s *server) hasFetched(id gitobject.ID) bool { return s.fetched[id].Type != "" }

// commit fetches a commit with some of its history, and more history at each call.
func (s *server) commit(ctx context.Context, id gitobject.ID) (gitobject.Object, error) {
	if !s.hasFetched(id) && s.fetches < maxFetches && s.size < maxFetchedSize {
		depth := 32 << min(s.fetches, 5)
		s.fetches++
		if s.cannotFilter || s.fetch(ctx, id, depth, packet("filter tree:0\n")) != nil {
			// Without the filter, files come too. They follow the commits, so reading stops before them.
			s.cannotFilter = s.fetch(ctx, id, depth, "") == nil || s.cannotFilter
		}
	}
	if !s.hasFetched(id) {
		return gitobject.Object{}, gitobject.ErrMissing
	}
	return s.fetched[id], nil
}

func (s *server) fetch(ctx context.Context, id gitobject.ID, depth int, filter string) error {
	query := packet("command=fetch\n")
	if id.Format() != gitobject.SHA1 {
		query += packet("object-format=" + string(id.Format()) + "\n")
	}
	query += delimiter + packet("no-progress\n") + packet("ofs-delta\n") + packet("want "+string(id)+"\n") +
		packet(fmt.Sprintf("deepen %d\n", depth)) + filter + packet("done\n") + flush
	answer, err := s.ask(ctx, query)
	if err != nil {
		return err
	}
	defer answer.Close()
	if err := skipToPack(answer); err != nil {
		return err
	}
	pack, err := gitobject.NewPack(&dataBand{packets: answer}, id.Format(), nil)
	if err != nil {
		return err
	}
	if s.fetched == nil {
		s.fetched = map[gitobject.ID]gitobject.Object{}
	}
	for n := 0; n < mostPerFetch && s.size < maxFetchedSize; n++ {
		next, o, err := pack.Next()
		if err == gitobject.ErrSkipped && !s.hasFetched(id) {
			continue
		} else if err != nil {
			break
		}
		s.fetched[next], s.size = o, s.size+len(o.Content)
	}
	return nil
}

// skipToPack passes over the section that lists where the history was cut.
func skipToPack(in io.Reader) error {
	for {
		switch line, err := readPacket(in); {
		case err == errDelimiter:
		case err != nil || line == "":
			return gitobject.ErrMissing
		case strings.TrimSpace(line) == "packfile":
			return nil
		}
	}
}
