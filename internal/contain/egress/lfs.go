package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

const (
	lfsType       = gitpush.LFSType
	maxLFSRequest = 2 << 20
)

// The operations of LFS.
const (
	LFSDownload = "download"
	LFSUpload   = "upload"
)

// ReadLFSBatch returns the operation of a request to LFS's batch API. It replaces the body with what it
// decoded, so that the server cannot read it differently, and asks for plain HTTP transfers.
func ReadLFSBatch(r *http.Request) (operation string, _ error) {
	var batch struct {
		Operation string              `json:"operation"`
		Transfers []string            `json:"transfers"`
		Objects   []gitpush.LFSObject `json:"objects"`
		Hash      string              `json:"hash_algo,omitempty"`
		Ref       *struct {
			Name string `json:"name"`
		} `json:"ref,omitempty"`
	}
	err := json.NewDecoder(io.LimitReader(r.Body, maxLFSRequest)).Decode(&batch)
	if err != nil || r.Header.Get("Content-Encoding") != "" || r.URL.RawQuery != "" || batch.Operation != LFSDownload && batch.Operation != LFSUpload {
		return "", errors.New("an LFS request needs one JSON object of at most 2 MiB that asks to download or upload, and no query")
	}
	batch.Transfers = []string{"basic"}
	body, err := json.Marshal(batch)
	setBody(r, body)
	r.Header.Set("Content-Type", lfsType)
	return batch.Operation, err
}

func setBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
}

// LFSAction is an address, and the headers to send there, as an LFS server names them.
type LFSAction struct {
	Href      string            `json:"href"`
	Header    map[string]string `json:"header,omitempty"`
	ExpiresIn json.Number       `json:"expires_in,omitempty"`
	ExpiresAt string            `json:"expires_at,omitempty"`
}

func (a LFSAction) header() http.Header {
	h := http.Header{}
	for name, value := range a.Header {
		h.Set(name, value)
	}
	hop.DropHeaders(h)
	return h
}

// lfsReader returns the rewrite for a batch's reply, which allows the transfers that it names.
func (p *Proxy) lfsReader(x *exchange, operation string) func([]byte) ([]byte, error) {
	return func(body []byte) ([]byte, error) {
		var reply struct {
			Hash    string `json:"hash_algo,omitempty"`
			Objects []struct {
				gitpush.LFSObject
				Authenticated bool                  `json:"authenticated"`
				Actions       map[string]*LFSAction `json:"actions,omitempty"`
				Error         json.RawMessage       `json:"error,omitempty"`
			} `json:"objects"`
		}
		if json.Unmarshal(body, &reply) != nil {
			return nil, errors.New("its reply is not LFS's")
		}
		for i := range reply.Objects {
			o := &reply.Objects[i]
			o.Authenticated = true // or git-lfs would look for a login of its own
			for name, action := range o.Actions {
				switch {
				case action == nil:
				case name == LFSDownload:
					p.allowAction(x, http.MethodGet, action, 0)
				case name == LFSUpload && operation == LFSUpload:
					p.allowAction(x, http.MethodPut, action, o.Size)
				case name == "verify" && operation == LFSUpload:
					p.allowAction(x, http.MethodPost, action, 1<<10)
				default:
					delete(o.Actions, name)
				}
			}
		}
		return json.Marshal(reply)
	}
}

// allowAction allows one transfer, and takes its login out of the client's sight. Some servers repeat
// the user's own token there, which is sent to no other host than the one that it was sent to before.
func (p *Proxy) allowAction(x *exchange, method string, action *LFSAction, maxBody int64) {
	n := namedRequest{from: x.source(), header: action.header(), maxBody: maxBody}
	u, err := url.Parse(action.Href)
	if err != nil {
		*action = LFSAction{}
		return
	}
	at, _ := addressOf(u)
	for name, value := range action.Header {
		isSecret := x.mask.text(value) != value
		if isSecret && at != x.to {
			n.header.Del(name)
		}
		if isSecret || strings.EqualFold(name, "Authorization") && at.Name == x.to.Name {
			n.hidden = true
			delete(action.Header, name)
		}
	}
	if x.mask.text(action.Href) == action.Href {
		p.named.add(method, *u, n)
	}
}

// withAuthorization returns a mask that also hides the token in h.
func (m *mask) withAuthorization(h http.Header) *mask {
	value := h.Get("Authorization")
	if token := value[strings.LastIndexByte(value, ' ')+1:]; len(token) >= shortestSecret {
		return m.with(token, "")
	}
	return m
}

// AllowLFS lets the sandbox use a login that the workspace's SSH server, from, gave for one operation.
// It returns what the sandbox may know of it.
func (p *Proxy) AllowLFS(from host.Address, operation string, login LFSAction) (LFSAction, error) {
	u, err := url.Parse(login.Href)
	if err != nil || u.RawQuery != "" {
		return LFSAction{}, errNoLFSServer
	}
	n := namedRequest{from: source{at: from, name: from.Name, reach: reachPrivate}, header: login.header(), hidden: true, maxBody: maxLFSRequest}
	if operation == LFSUpload {
		p.named.add(http.MethodPost, *lfsPath(u, "/locks/verify"), n)
	}
	n.logins = map[string]http.Header{operation: n.header}
	if !p.named.add(http.MethodPost, *lfsPath(u, "/objects/batch"), n) {
		return LFSAction{}, errNoLFSServer
	}
	login.Header = map[string]string{"Authorization": "Bearer held-by-cordon"} // without one, git-lfs asks for a password
	return login, nil
}

var errNoLFSServer = errors.New("the server named no usable address for LFS")

func lfsPath(server *url.URL, path string) *url.URL {
	u := *server
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/")+path, ""
	return &u
}

// AskLFS sends a batch request of Cordon's own to a server that AllowLFS has returned.
func (p *Proxy) AskLFS(ctx context.Context, server LFSAction, request []byte) (*http.Response, error) {
	u, err := url.Parse(server.Href)
	if err != nil {
		return nil, err
	}
	to, err := addressOf(u)
	if err != nil {
		return nil, err
	}
	r := &http.Request{Method: http.MethodPost, URL: lfsPath(u, "/objects/batch"), Header: http.Header{}}
	setBody(r, request)
	x := p.newExchange(ctx, r, u.Scheme, to)
	if isNamed, blocked := p.judgeNamed(x, p.configured(to)); blocked != nil || !isNamed {
		return nil, errNoLFSServer
	}
	out := p.newConnPool(nil)
	defer out.close()
	return out.send(x.Request, x.route)
}
