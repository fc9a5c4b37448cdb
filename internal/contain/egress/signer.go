package egress

import (
	"errors"
	"io"
	"net/http"
	"strings"
)

// Signer holds AWS keys, which sign each request and are never sent. The contained program signs with
// the placeholder as its key's id, and the proxy replaces that signature.
type Signer interface {
	// Sign sets the headers that authenticate r.
	Sign(r *http.Request, body []byte) error
	// Secrets returns every key and token that the signer has had so far.
	Secrets() []string
}

// signingKeyID returns the id of the key that made an AWS signature, or "" if value is not one.
func signingKeyID(value string) string {
	scope, ok := strings.CutPrefix(value, "AWS4-HMAC-SHA256 Credential=")
	if id, _, found := strings.Cut(scope, "/"); ok && found {
		return id
	}
	return ""
}

// sendSigned signs last, since the gateway may have changed the body.
func (x *exchange) sendSigned(r *http.Request, out *connPool) (*http.Response, error) {
	r = r.Clone(r.Context())
	if err := x.keepBody(r); err != nil {
		return nil, err
	} else if r.GetBody == nil {
		return nil, errors.New("the request is too long to sign")
	}
	kept, err := r.GetBody()
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(kept)
	if err == nil {
		err = x.signer.Sign(r, body)
	}
	if x.mask = x.mask.withAll(out.p.config.Credentials); err != nil {
		return signedOut(err)
	}
	return out.send(r, x.route)
}
