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

// admitPush judges a git push that uses a credential, on any host. If it returns false, it has
// answered the request.
func (p *Proxy) admitPush(w http.ResponseWriter, r *http.Request, x *exchange) bool {
	if !x.hasCredential && !x.scoped || !gitpush.IsPush(x.Request) {
		return true
	}
	out := p.newConnPool(nil) // leave the client's connection for the push itself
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
		io.Copy(io.Discard, r.Body) // git reads the response only after it has sent everything
		w.Header().Set("Content-Type", gitpush.ReportType)
		w.Write(push.Rejection(p.message(blocked, x.to)))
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
