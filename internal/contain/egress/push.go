package egress

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/cordon/cordon/internal/base/hop"
	"github.com/cordon/cordon/internal/contain/egress/gitpush"
)

// admitPush judges a request that is a git push with a credential, whichever its
// host. It reports whether the request may go on, and otherwise has answered it.
func (p *Proxy) admitPush(w http.ResponseWriter, r *http.Request, x *exchange) bool {
	if !x.keyed && !x.scoped || !gitpush.IsPush(x.Request) {
		return true
	}
	out := p.newCarrier(nil) // the client's own connection to the server is for the push
	defer out.close()
	path, _, _ := strings.Cut(x.URL.EscapedPath(), "/git-receive-pack")
	push, err := p.pushes.Judge(gitpush.Request{
		Request:    x.Request,
		Repository: cmp.Or(x.repository, shortName(x.to)+strings.TrimSuffix(path, ".git")),
		Held:       x.memory.Count,
		Send:       func(r *http.Request) (*http.Response, error) { return out.send(r, x.route) },
	})
	if full, ok := errors.AsType[hop.Full](err); ok {
		p.refuse(w, r, x.to, overloaded(full))
		return false
	} else if err != nil {
		p.refuse(w, r, x.to, malformed(err))
		return false
	}
	if push.Refused != "" {
		blocked := &block{rule: RulePush, reason: push.Refused, grants: push.Grants}
		p.report(x.to, r, "", blocked)
		io.Copy(io.Discard, r.Body) // the client listens only when it has sent all
		w.Header().Set("Content-Type", gitpush.ReportType)
		w.Write(push.Rejection(blocked.message(x.to)))
		return false
	}
	x.push = push
	x.observer = func(reply *http.Response) func([]byte) {
		if !strings.Contains(reply.Header.Get("Content-Type"), gitpush.ReportType) {
			return nil
		}
		return push.Reported
	}
	return true
}
