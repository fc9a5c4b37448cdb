// Package judge asks a model for a second opinion on a call that an escalate
// rule matched. The model is shown the user's words and the call, never a result.
// A hijacked agent still writes the call and may persuade the judge, so the judge
// can allow only what would otherwise be asked about, and only where the rule says so.
package judge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/safefile"
	"github.com/cordon/cordon/internal/firewall/policy"
)

const (
	maxCached = 4096
	maxReply  = 1 << 20
)

// Client is a judge behind an HTTP endpoint, or the agent's own model. It is safe for concurrent use.
type Client struct {
	settings policy.Judge
	http     http.Client

	mu      sync.Mutex
	answers map[[sha256.Size]byte]event.Verdict
}

// New returns a client, which contacts nothing until it is asked.
func New(settings policy.Judge) *Client {
	c := &Client{settings: settings, answers: map[[sha256.Size]byte]event.Verdict{}}
	// A redirect could lead off this machine, which the user has not agreed to.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if a, err := host.SplitURL(settings.URL).Address(); err == nil && host.IsLoopback(a.Name) {
		c.http.Transport = loopbackOnly()
	}
	return c
}

// Judge implements cordon.Judge.
func (c *Client) Judge(ctx context.Context, q event.Question) (event.Verdict, error) {
	verdict, err := c.answer(ctx, q)
	// A classifier knows only wording, and the harm may be in a part that was left out.
	if verdict == event.Allow && (c.settings.API == policy.Classifier || !showsAll(q)) {
		return q.Proposed.Verdict, nil
	}
	return verdict, err
}

// answer caches each model's answer to a question, but not a failure.
func (c *Client) answer(ctx context.Context, q event.Question) (event.Verdict, error) {
	ask, model := c.askEndpoint, ""
	if c.settings.API == policy.Agent {
		agent, ok := ctx.Value(agentModelKey{}).(AgentModel)
		if !ok {
			return "", errors.New("the agent's model can judge only under cordon run or behind the gateway")
		}
		ask, model = agent.judge, agent.ID
	}
	id := sha256.Sum256([]byte(model + "\x00" + questionText(q)))
	c.mu.Lock()
	verdict, cached := c.answers[id]
	c.mu.Unlock()
	if cached {
		return verdict, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.settings.Timeout)
	defer cancel()
	verdict, err := ask(ctx, q)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", errors.New("the judge did not answer in time")
	} else if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.answers) >= maxCached {
		clear(c.answers)
	}
	c.answers[id] = verdict
	return verdict, nil
}

func (c *Client) askEndpoint(ctx context.Context, q event.Question) (event.Verdict, error) {
	api := protocolFor(c.settings)
	body, err := json.Marshal(api.request(q))
	if err != nil {
		return "", err
	}
	reply, err := c.post(ctx, api, body)
	if err != nil {
		return "", err
	}
	return api.verdict(reply)
}

func (c *Client) post(ctx context.Context, api protocol, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint(c.settings.URL, api.path), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if err := c.authorize(req.Header); err != nil {
		return nil, err
	}
	res, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	return ReadReply(res)
}

// ReadReply returns the body of a model's reply if that is a success, and closes it.
func ReadReply(res *http.Response) ([]byte, error) {
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the judge answered with status %d", res.StatusCode)
	}
	reply, err := safefile.ReadAll(res.Body, maxReply)
	if err != nil {
		return nil, fmt.Errorf("the judge's reply: %w", err)
	}
	return reply, nil
}

// endpoint appends path to a base URL, which may already end in part of it.
func endpoint(base, path string) string {
	base, query, _ := strings.Cut(base, "?")
	base = strings.TrimSuffix(strings.TrimRight(base, "/"), strings.TrimPrefix(path, "/v1"))
	if _, rest, _ := strings.Cut(base, "://"); strings.Contains(rest, "/v1") {
		path = strings.TrimPrefix(path, "/v1")
	}
	return strings.TrimSuffix(base+path+"?"+query, "?")
}

// loopbackOnly keeps a local judge local. Left alone, a name such as
// judge.localhost goes to the environment's proxy, or wherever DNS says.
func loopbackOnly() *http.Transport {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if a, err := host.Parse(address); err != nil || !host.IsLoopback(a.Name) {
			return fmt.Errorf("the judge's name leads to %s, which is not this machine", address)
		}
		return nil
	}}
	return &http.Transport{DialContext: dialer.DialContext, IdleConnTimeout: time.Minute}
}
