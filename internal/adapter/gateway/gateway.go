// Package gateway puts the firewall between any client and its model.
//
// The conversation in a request becomes the events of a session. The reply streams through, except
// that each tool call is held until it is complete and judged. A denied call is removed. If no call is
// left, the model is told why and asked again. The reply carries a report of what was withheld.
//
// An exchange handles one request. A dialect knows one API's wire format, and holds no rule.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"net/http"
	"net/url"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/lru"
	"github.com/cordon/cordon/internal/base/throttle"
	"github.com/cordon/cordon/internal/guard"
)

// The limits of an exchange.
const (
	maxBody     = 64 << 20  // of a request, or of a reply that is not streamed, once decompressed
	maxStream   = 256 << 20 // of a streamed reply
	maxCalls    = 1000      // in one reply
	maxAttempts = 3         // the first request and two more
	// With hooks alone a model can go on after any number of denials. Adding the gateway should not end its task sooner.
	maxAttemptsWithHooks = 10
	// maxBuffered is for all the bodies of one caller, once decompressed.
	maxBuffered = 1 << 30
)

var requestRate = throttle.Rate{Of: "requests to the gateway", PerSecond: 5000, Burst: 10_000}

// Firewall is what the gateway needs of a guard.Guard.
type Firewall interface {
	guard.Handler
	// Records yields what a session holds beyond its first after records.
	Records(ctx context.Context, session string, after int64) iter.Seq2[event.Record, error]
	// LogUninspected logs something that passed, or was refused, without a decision.
	LogUninspected(ctx context.Context, req guard.Request, verdict event.Verdict, cause string)
}

// Options configures a Gateway.
type Options struct {
	Firewall Firewall
	// Key keeps clients' API keys out of the names of their sessions. Replicas must share it.
	Key []byte
	// Caller, if set, returns a request's authenticated name. Callers share no state.
	Caller func(context.Context) string
	// Workspace is the default for a client that names none.
	Workspace, Home string

	// These are base URLs. Empty means the provider's own.
	AnthropicURL, OpenAIURL, GeminiURL string

	// Tail appends the rule on untrusted data to the system prompt, and Fence
	// marks each tool result as such data.
	Tail, Fence bool
	// Mask takes secrets and personal data out of the conversation, and puts the personal data back into replies.
	Mask bool
	// RemoveImages takes images out of replies, unless the request holds their address.
	RemoveImages bool

	// Contained, if set, says that the only client is a command in the sandbox.
	Contained *Contained
	// KeepAlive is the longest silence while a call is held. Zero means two seconds.
	KeepAlive time.Duration
}

// Gateway is an http.Handler for the APIs of Anthropic, OpenAI and Gemini.
type Gateway struct {
	Options
	bases     map[provider]*url.URL
	transport http.RoundTripper
	seed      maphash.Seed

	states *lru.Cache[stateKey, *sessionState]
	// seen holds the hashes of what named sessions have read. An evicted entry is read again.
	seen *lru.Cache[uint64, struct{}]
	// replies maps a reply that the provider stores to its session.
	replies *lru.Cache[stateKey, storedReply]
	// harmless holds the hashes of tool lists with no finding.
	harmless *lru.Cache[uint64, struct{}]
	// unbound holds the hashes of thinking blocks that Anthropic has refused.
	unbound *lru.Cache[uint64, struct{}]
	hooks   hooks

	// These limits are per caller.
	requests throttle.Limiter
	memories *lru.Cache[string, *hop.Memory]
}

// New checks options and returns a Gateway.
func New(options Options) (*Gateway, error) {
	if options.Firewall == nil || !filepath.IsAbs(options.Workspace) {
		return nil, errors.New("a gateway needs a firewall and an absolute workspace")
	}
	options.KeepAlive = cmp.Or(options.KeepAlive, 2*time.Second)
	g := &Gateway{
		Options: options, bases: map[provider]*url.URL{}, transport: newTransport(), seed: maphash.MakeSeed(),
		states: lru.New[stateKey, *sessionState](4096), replies: lru.New[stateKey, storedReply](1 << 15),
		harmless: lru.New[uint64, struct{}](1 << 16), seen: lru.New[uint64, struct{}](1 << 19), hooks: newHooks(),
		requests: throttle.Limiter{Rate: requestRate}, memories: lru.New[string, *hop.Memory](4096), unbound: lru.New[uint64, struct{}](1 << 17),
	}
	for p, base := range map[provider]string{
		anthropicAPI: cmp.Or(options.AnthropicURL, "https://api.anthropic.com"),
		openAIAPI:    cmp.Or(options.OpenAIURL, "https://api.openai.com/v1"),
		geminiAPI:    cmp.Or(options.GeminiURL, "https://generativelanguage.googleapis.com"),
	} {
		u, err := url.Parse(base)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
			return nil, fmt.Errorf("the URL for %s must start with http:// or https://, and hold no login", p)
		}
		g.bases[p] = u
	}
	return g, nil
}

// ServeHTTP sends a request on to the provider whose API it uses.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	matched := routeOf(r)
	if g.bases[matched.provider] == nil {
		refuse(w, matched.provider, refusal{http.StatusNotFound, "this path belongs to none of the APIs that the gateway serves"})
		return
	}
	g.serve(w, r, matched, matched.provider.target(g.bases[matched.provider], r.URL), g.transport)
}

// Relay is ServeHTTP for a proxy: r.URL is absolute, and upstream reaches it.
func (g *Gateway) Relay(w http.ResponseWriter, r *http.Request, upstream http.RoundTripper) {
	g.serve(w, r, routeOf(r), r.URL, upstream)
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, matched route, target *url.URL, upstream http.RoundTripper) {
	w, finish := hop.WithWriteTimeout(w)
	defer finish()
	x := &exchange{Gateway: g, w: w, r: r, route: matched, target: target, upstream: upstream, client: g.identify(r)}
	err := x.run()
	if err == nil || r.Context().Err() != nil {
		return
	}
	refused, ok := errors.AsType[refusal](err)
	if !ok {
		refused = refusal{http.StatusBadGateway, "the provider's reply could not be inspected: " + err.Error()}
	}
	_, unreachable := errors.AsType[connectionError](err)
	if _, isUnlogged := errors.AsType[unlogged](err); unreachable {
		refused.message = err.Error()
	} else if !isUnlogged {
		x.logUninspected(event.Deny, "", refused.message)
	}
	switch {
	case x.out == nil:
		refuse(w, matched.provider, refused)
	case unreachable:
		panic(http.ErrAbortHandler) // so that a cut stream does not look complete
	default:
		w.Write(matched.dialect.streamError(matched.provider.errorBody(refused)))
	}
}
