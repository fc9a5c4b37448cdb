// Package gitpush keeps a git push from discarding other people's work. A push may
// create a ref, move a branch forward, and drop commits that are the user's or that this run added.
// Any push that cannot be shown to do only that is refused, and so is one that would leave LFS pointers
// without their objects.
//
// Anything from the sandbox can be forged, so the guard relies only on each ref's old id, which the
// server checks, and on commits whose hashes it has checked.
package gitpush

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/contain/git/gitobject"
)

// DiscardRule is the rule whose exceptions let a push discard more.
const DiscardRule = "irreversible"

const (
	maxCommandBytes = 2 << 20
	// maxHeld bounds the start of a push that is held back while its commits are read.
	maxHeld   = 64 << 20
	timeLimit = time.Minute
)

// Config tells the user's commits from other people's. Its functions may be nil.
type Config struct {
	// Emails are the user's addresses. They must not come from where a command can write.
	Emails []string
	// Local reads an object from the workspace's repository, and checks its hash.
	Local func(gitobject.ID) (gitobject.Object, error)
	// MayDiscard reports whether the user has granted an exception for a target: REPOSITORY:REF, or
	// REPOSITORY:REF:COMMIT for the ref only while it is at that commit.
	MayDiscard func(target string) bool
	// OnJudged is called for each push, before any of it is sent.
	OnJudged func(*Push)
}

// A Guard judges the pushes of one run. It is safe for concurrent use.
type Guard struct {
	config Config
	// judging bounds the memory and the requests that pushes can cost.
	judging chan struct{}

	mu    sync.Mutex
	moved map[remoteRef]refMove
}

// remoteRef is a ref at a URL. URLs are not normalised, since two spellings may be two repositories.
type remoteRef struct{ url, ref string }

// refMove is a ref's id before this run's pushes and after them, with nobody else's push in between.
type refMove struct{ original, current gitobject.ID }

// NewGuard returns a Guard that knows of no push.
func NewGuard(c Config) *Guard {
	return &Guard{config: c, judging: make(chan struct{}, 1), moved: map[remoteRef]refMove{}}
}

// Stream is a push on its way out, by any transport.
type Stream struct {
	// Body holds the commands and the pack. It need not end after them.
	Body io.Reader
	// Repository is its name in messages and exceptions, and URL tells it from all others.
	Repository, URL string
	// Held, if set, wraps the reader of what is kept in memory. Its errors are returned.
	Held func(io.Reader) io.Reader
	// UploadPack sends a query, in version 2 of git's protocol, to the same repository.
	UploadPack func(ctx context.Context, query string) (io.ReadCloser, error)
	// LFSBatch sends a request for downloads to the repository's LFS server.
	LFSBatch func(ctx context.Context, request []byte) (*http.Response, error)
}

var errUnreadable = errors.New("a push must open with at most 2 MiB of commands, neither signed nor compressed")

// JudgeStream decides on a push, and returns all of its body. After an error, too, it must not be sent.
func (g *Guard) JudgeStream(ctx context.Context, s Stream) (_ *Push, body io.Reader, _ error) {
	start := &recorder{from: io.LimitReader(s.Body, maxHeld)}
	if s.Held != nil {
		start.from = s.Held(start.from)
	}
	o, err := readCommands(io.LimitReader(start, maxCommandBytes))
	if start.err != nil {
		return nil, nil, start.err
	} else if err != nil {
		return nil, nil, errUnreadable
	}
	p := &Push{Repository: s.Repository, commands: o, guard: g, url: s.URL}
	if len(o.updates) > 0 { // git sends an empty push as a probe before a large one
		select {
		case g.judging <- struct{}{}:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		g.judge(ctx, p, s, start)
		<-g.judging
		if start.err != nil {
			return nil, nil, start.err
		}
		if g.config.OnJudged != nil {
			g.config.OnJudged(p)
		}
	}
	return p, io.MultiReader(&start.read, s.Body), nil
}

// judge needs start to be at the beginning of the pack.
func (g *Guard) judge(ctx context.Context, p *Push, s Stream, start *recorder) {
	packAt := start.read.Len()
	search, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	g.decide(p, newCommits(search, start, g.config.Local, &server{ask: s.UploadPack}))
	if p.Refused == "" {
		g.checkPointers(ctx, p, io.MultiReader(bytes.NewReader(start.read.Bytes()[packAt:]), start), s)
	}
}

// recorder keeps what is read, so that it can be sent later, and any read error.
type recorder struct {
	from io.Reader
	read bytes.Buffer
	err  error
}

func (h *recorder) Read(b []byte) (int, error) {
	n, err := h.from.Read(b)
	if h.read.Write(b[:n]); err != nil && err != io.EOF {
		h.err = err
	}
	return n, err
}

func (g *Guard) decide(p *Push, source *commits) {
	const mostNamed = 10
	for _, u := range p.updates {
		target, why := g.checkUpdate(p, u, source)
		if why == "" {
			continue
		}
		if p.Refused == "" {
			p.Refused = why
		}
		if p.Grants = append(p.Grants, grant.Grant{Kind: grant.Exception, Rule: DiscardRule, Value: target}); len(p.Grants) == mostNamed {
			break
		}
	}
}

// checkUpdate returns why u is refused and the exception that would allow it, or "" if it is allowed.
func (g *Guard) checkUpdate(p *Push, u Update, source *commits) (target, why string) {
	original := g.original(remoteRef{p.url, u.Ref}, u.From)
	if original == "" && (u.From != "" || u.To != "") {
		return "", "" // all that the ref holds is from this run
	}
	ref := p.Repository + ":" + u.Ref
	if u.To == "" || strings.HasPrefix(u.Ref, "refs/tags/") {
		if g.excepted(ref) {
			return "", ""
		}
		return ref, fmt.Sprintf("this push would discard what %s holds", u.Ref)
	}
	foreign, err := firstDropped(source, u.From, u.To, g.isUsersCommit)
	if (foreign != nil || err != nil) && original != u.From {
		// The run may drop what it added to this ref. That it pushed a commit to another ref is not enough,
		// since it can push anyone's.
		foreign, err = firstDropped(source, original, u.To, g.isUsersCommit)
	}
	target = ref + ":" + Short(original)
	switch {
	case foreign == nil && err == nil, g.excepted(target), g.excepted(ref):
		return "", ""
	case err != nil:
		return target, fmt.Sprintf("it cannot be told whether this push would drop other people's commits from %s, since %v", u.Ref, err)
	}
	other := foreign.Author
	if g.isOwnAddress(other) {
		other = foreign.Committer
	}
	return target, fmt.Sprintf("this push would drop commit %s by <%.80s> from %s; fetch, and merge or rebase onto it", Short(foreign.id), other, u.Ref)
}

func (g *Guard) excepted(target string) bool {
	return g.config.MayDiscard != nil && g.config.MayDiscard(target)
}

// original returns the id that a ref, now at id, had before this run's pushes.
func (g *Guard) original(at remoteRef, id gitobject.ID) gitobject.ID {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m, ok := g.moved[at]; ok && m.current == id {
		return m.original
	}
	return id
}

// isUsersCommit checks both author and committer: a commit that someone else amended holds their work too.
func (g *Guard) isUsersCommit(c gitobject.Commit) bool {
	const gitHubWeb = "noreply@github.com" // the committer of edits made on GitHub's website
	return g.isOwnAddress(c.Author) && (g.isOwnAddress(c.Committer) || c.Committer == gitHubWeb)
}

func (g *Guard) isOwnAddress(address string) bool {
	return address != "" && slices.ContainsFunc(g.config.Emails, func(own string) bool { return strings.EqualFold(own, address) })
}

// Short abbreviates an id for exceptions and messages.
func Short(id gitobject.ID) string { return string(id[:min(len(id), 12)]) }
