// Package gitpush keeps a push over git's smart HTTP from discarding other
// people's work. A push may create a ref, move a branch forward, and take back
// what is the user's own or this run's. What it cannot be shown to be is refused.
//
// All that comes from inside can be forged, so it goes only by the old id that
// the server itself checks, and by commits that it has hashed.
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
	maxOrders = 2 << 20
	// maxHeld bounds the start of a push that is held back while its commits are read.
	maxHeld   = 64 << 20
	timeLimit = time.Minute
)

// Config says whose work is whose. Its functions may be nil.
type Config struct {
	// Emails are the user's addresses. They must not come from where a command can write.
	Emails []string
	// Local reads an object from the workspace's repository, and checks its hash.
	Local func(gitobject.ID) (gitobject.Object, error)
	// MayDiscard reports whether the user has excepted a target: REPOSITORY:REF, or
	// REPOSITORY:REF:COMMIT for only what the ref holds at that commit.
	MayDiscard func(target string) bool
	// OnJudged hears of each push, before any of it is sent.
	OnJudged func(*Push)
}

// A Guard judges the pushes of one run. It is safe for concurrent use.
type Guard struct {
	config Config
	// judging bounds the memory and the requests that pushes can cost.
	judging chan struct{}

	mu    sync.Mutex
	moved map[place]move
}

// place is a ref at a URL. Two spellings may be two repositories, so none is folded.
type place struct{ url, ref string }

// move is where the run found a ref, and where it has put it since, with nobody else's push between.
type move struct{ found, put gitobject.ID }

// NewGuard returns a Guard that knows of no push.
func NewGuard(c Config) *Guard {
	return &Guard{config: c, judging: make(chan struct{}, 1), moved: map[place]move{}}
}

// IsPush reports whether any server could take r for a push.
func IsPush(r *http.Request) bool {
	const service = "git-receive-pack"
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), service) }
	segments := strings.FieldsFunc(strings.ToLower(r.URL.Path), func(c rune) bool { return strings.ContainsRune(`/\; `, c) })
	return r.ContentLength != 0 &&
		(slices.Contains(segments, service) || has(r.URL.Query().Get("service")) || slices.ContainsFunc(r.Header["Content-Type"], has))
}

// Request is a push on its way out.
type Request struct {
	// Request holds the real credential. Judge puts back what it reads of the body.
	*http.Request
	// Repository is its name in messages and exceptions.
	Repository string
	// Held wraps the reader of what is kept in memory. Its error is Judge's.
	Held func(io.Reader) io.Reader
	// Send makes another request to the same server.
	Send func(*http.Request) (*http.Response, error)
}

// Judge decides on a push. After an error, too, it must not be sent.
func (g *Guard) Judge(r Request) (*Push, error) {
	start := &heldStart{from: r.Held(io.LimitReader(r.Body, maxHeld))}
	o, err := readOrders(io.LimitReader(start, maxOrders))
	if start.err != nil {
		return nil, start.err
	}
	if err != nil || r.Header.Get("Content-Encoding") != "" {
		return nil, errors.New("a push must open with at most 2 MiB of commands, neither signed nor compressed")
	}
	p := &Push{Repository: r.Repository, orders: o, guard: g, url: r.URL.String()}
	if len(o.updates) > 0 { // git asks with none before it sends a large pack
		select {
		case g.judging <- struct{}{}:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeLimit)
		g.decide(p, newCommits(ctx, start, g.config.Local, &server{push: r.Request, send: r.Send}))
		cancel()
		<-g.judging
		if start.err != nil {
			return nil, start.err
		}
		if g.config.OnJudged != nil {
			g.config.OnJudged(p)
		}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&start.read, r.Body), r.Body}
	return p, nil
}

// heldStart keeps what is read, and the error that lost some of it.
type heldStart struct {
	from io.Reader
	read bytes.Buffer
	err  error
}

func (h *heldStart) Read(b []byte) (int, error) {
	n, err := h.from.Read(b)
	if h.read.Write(b[:n]); err != nil && err != io.EOF {
		h.err = err
	}
	return n, err
}

func (g *Guard) decide(p *Push, source *commits) {
	const mostNamed = 10
	for _, u := range p.updates {
		target, why := g.objection(p, u, source)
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

// objection says why u may not be made, if it may not, and which exception would let it.
func (g *Guard) objection(p *Push, u Update, source *commits) (target, why string) {
	found := g.found(place{p.url, u.Ref}, u.From)
	if found == "" && (u.From != "" || u.To != "") {
		return "", "" // all that the ref holds is from this run
	}
	excepted := func(target string) bool { return g.config.MayDiscard != nil && g.config.MayDiscard(target) }
	ref := p.Repository + ":" + u.Ref
	if u.To == "" || strings.HasPrefix(u.Ref, "refs/tags/") {
		if excepted(ref) {
			return "", ""
		}
		return ref, fmt.Sprintf("this push would discard what %s holds", u.Ref)
	}
	foreign, err := firstLost(source, u.From, u.To, g.isUsers)
	if (foreign != nil || err != nil) && found != u.From {
		// What the run has added to this ref it may take off again. To have pushed a
		// commit elsewhere is not enough, since it can push anyone's.
		foreign, err = firstLost(source, found, u.To, g.isUsers)
	}
	target = ref + ":" + Short(found)
	switch {
	case foreign == nil && err == nil, excepted(target), excepted(ref):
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

// found returns where the run found a ref that now stands at id.
func (g *Guard) found(at place, id gitobject.ID) gitobject.ID {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m, ok := g.moved[at]; ok && m.put == id {
		return m.found
	}
	return id
}

// isUsers wants both names: a commit that someone else amended holds their work too.
func (g *Guard) isUsers(c gitobject.Commit) bool {
	const gitHubsPages = "noreply@github.com" // commits what its author does in a browser
	return g.isOwnAddress(c.Author) && (g.isOwnAddress(c.Committer) || c.Committer == gitHubsPages)
}

func (g *Guard) isOwnAddress(address string) bool {
	return address != "" && slices.ContainsFunc(g.config.Emails, func(own string) bool { return strings.EqualFold(own, address) })
}

// Short abbreviates an id, as exceptions and messages have it.
func Short(id gitobject.ID) string { return string(id[:min(len(id), 12)]) }
