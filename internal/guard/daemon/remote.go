package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/config"
	"github.com/cordon/cordon/internal/guard/store"
)

// The paths at which a server answers Client. They are no part of the public API.
const (
	RemotePath = "/api/internal/1/inspect" // 1 is protocol
	WhoPath    = "/api/v1/whoami"
)

// PatienceHeader holds the milliseconds for which a client will wait. A time of
// day would depend on two machines' clocks.
const PatienceHeader = "X-Cordon-Patience"

// RemoteAnswer is the body of a server's response at RemotePath.
type RemoteAnswer struct {
	Error string `json:"error,omitempty"`
	*guard.Reply
}

// inspectAt is Inspect by way of a server, which can read none of this machine's
// files. So the request carries what it would have found in them, secrets apart.
func (c Client) inspectAt(ctx context.Context, server config.Server, req guard.Request) (guard.Reply, error) {
	if req.Workspace != "" {
		file, err := c.Dirs.WorkspaceFile(req.Workspace)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return guard.Reply{}, fmt.Errorf("the policy is broken: %w", err)
		}
		req.WorkspacePolicy = []byte(file.Content)
	}
	var err error
	if req.Protected, err = guard.ProtectedHere(c.Dirs, req.Protected); err != nil {
		return guard.Reply{}, err
	}
	req.Secrets, req.Deadline = nil, time.Time{}
	body, err := appendLine(nil, req)
	if err != nil {
		return guard.Reply{}, err
	} else if len(body) > guard.MaxRequest {
		return guard.Reply{}, guard.ErrTooLarge
	}
	var a RemoteAnswer
	switch err := call(ctx, server, http.MethodPost, RemotePath, body, &a); {
	case err != nil:
		return guard.Reply{}, err
	case a.Error != "":
		return guard.Reply{}, errors.New(a.Error)
	case a.Reply == nil || len(a.Decisions) != len(req.Events):
		return guard.Reply{}, fmt.Errorf("the reply of %s is incomplete", server.URL)
	}
	return *a.Reply, nil
}

// Who asks a server whose token it is given.
func Who(ctx context.Context, server config.Server) (who store.Token, err error) {
	if err = call(ctx, server, http.MethodGet, WhoPath, nil, &who); err == nil && who.Name == "" {
		err = fmt.Errorf("%s is not a Cordon server", server.URL)
	}
	return who, err
}

// call tries again where another replica might answer. That can record an event
// twice, which is harmless.
func call(ctx context.Context, server config.Server, method, path string, body []byte, answer any) error {
	const attempts = 4
	for attempt := 1; ; attempt++ {
		again, err := callOnce(ctx, server, method, path, body, answer)
		if err == nil {
			return nil
		}
		if !again || attempt == attempts || pause(ctx, time.Duration(attempt)*50*time.Millisecond) != nil {
			return fmt.Errorf("the server %s: %w", server.URL, cmp.Or(context.Cause(ctx), err))
		}
	}
}

func callOnce(ctx context.Context, server config.Server, method, path string, body []byte, answer any) (again bool, _ error) {
	req, err := http.NewRequestWithContext(ctx, method, server.URL+path, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header.Set("Authorization", "Bearer "+server.Token)
	req.Header.Set("Content-Type", "application/json")
	if deadline, ok := ctx.Deadline(); ok {
		req.Header.Set(PatienceHeader, strconv.FormatInt(time.Until(deadline).Milliseconds(), 10))
	}
	response, err := transportFor(server.CA).RoundTrip(req) // which follows no redirect
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return !untrusted, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(heartbeatReader{response.Body, ctx}, guard.MaxRequest))
	if err != nil {
		return true, err
	}
	if response.StatusCode == http.StatusOK {
		if err := json.Unmarshal(text, answer); err != nil {
			return false, errors.New("its answer is not Cordon's")
		}
		return false, nil
	}
	var refusal RemoteAnswer
	if json.Unmarshal(text, &refusal) != nil || refusal.Error == "" { // a load balancer's own
		return response.StatusCode >= 500, errors.New(response.Status)
	}
	return false, errors.New(refusal.Error)
}

// transports holds one for each authority, so that a proxy keeps its connection.
var transports sync.Map

// transportFor ignores HTTPS_PROXY, which a workspace's settings could set for a hook.
func transportFor(authority string) *http.Transport {
	if known, ok := transports.Load(authority); ok {
		return known.(*http.Transport)
	}
	settings := new(tls.Config)
	if authority != "" {
		settings.RootCAs = x509.NewCertPool()
		settings.RootCAs.AppendCertsFromPEM([]byte(authority))
	}
	known, _ := transports.LoadOrStore(authority, &http.Transport{TLSClientConfig: settings, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute})
	return known.(*http.Transport)
}
