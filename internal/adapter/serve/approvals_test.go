package serve

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
	"github.com/cordon/cordon/internal/guard/daemon"
	"github.com/cordon/cordon/internal/guard/store"
)

// await sends a call of the end user ann that waits for a person.
func (r *replica) await(headers ...string) <-chan event.Decision {
	done := make(chan event.Decision, 1)
	go func() {
		done <- r.inspect(inspectRequest{Session: "chat-4711", EndUser: "ann-4711", Event: shell("curl https://new.example"), AwaitApproval: true}, headers...)
	}()
	return done
}

func (r *replica) wantStatus(status int, want, path, body string, headers ...string) {
	r.t.Helper()
	if got, answer := r.send(path, body, headers...); got != status || !strings.Contains(answer, want) {
		r.t.Errorf("%s %s: want %d with %s, got %d %s", path, body, status, want, got, answer)
	}
}

func TestAnApplicationAnswersOnlyItsOwnApprovals(t *testing.T) {
	r := start(t, newStore(t))
	r.policy("approvals: {wait: 5m}")
	shop, other, admin := bearer(r.token("shop", store.App)), bearer(r.token("other", store.App)), bearer(r.token("ops", store.Admin))
	decision := r.await(shop)
	const all, once = "/api/v1/approvals", `{"answer":"once","by":"kim"}`
	one := all + "/" + r.pending().ID
	r.wantStatus(200, `"session":"chat-4711"`, all+"?session=chat-4711&end_user=ann-4711", "", shop)
	r.wantStatus(200, `"approvals":[]`, all+"?end_user=bob", "", shop)
	r.wantStatus(200, `"client":"shop"`, all, "", admin)
	r.wantStatus(200, `"approvals":[]`, all, "", other)
	r.wantStatus(404, "no such approval", one, "", other)
	r.wantStatus(404, "no such approval", one+"/answer", once, other)
	r.wantStatus(403, "admin's token", one+"/answer", `{"answer":"always"}`, shop)
	r.wantStatus(400, "must be once", one+"/answer", `{"answer":"unanswered"}`, shop)
	r.wantStatus(200, `"by":"kim via shop"`, one+"/answer", once, shop)
	if d := <-decision; d.Verdict != event.Allow {
		t.Errorf("got %+v", d)
	}
	r.wantStatus(409, "no longer waits", one+"/answer", `{"answer":"deny"}`, admin)
	r.wantStatus(200, `"answer":"once"`, one, "", shop)
}

func TestAnAgentCannotApproveItsOwnCall(t *testing.T) {
	r := start(t, newStore(t))
	r.policy("approvals: {wait: 5m}")
	admin := bearer(r.token("ops", store.Admin))
	for _, agent := range [][]string{nil, {bearer(r.token("laptop", store.Agent))}} {
		decision := r.await(agent...)
		answer := "/api/v1/approvals/" + r.pending().ID + "/answer"
		r.wantStatus(403, "its own calls", answer, `{"answer":"once"}`, agent...)
		r.wantStatus(200, `"by":"ops"`, answer, `{"answer":"once"}`, admin)
		if d := <-decision; d.Verdict != event.Allow {
			t.Errorf("got %+v", d)
		}
	}
}

func TestAnAgentCannotWidenTheSessionOfItsHooks(t *testing.T) {
	r := start(t, newStore(t))
	call := shell("curl https://new.example")
	hook, _ := json.Marshal(guard.Request{Session: "s", Events: []event.Event{call}})
	for role, want := range map[store.Role]event.Verdict{store.Agent: event.Deny, store.App: event.Allow} {
		token := bearer(r.token(string(role), role))
		r.wantStatus(200, `"ask"`, daemon.RemotePath, string(hook), token)
		r.want(event.Ask, "s", call, token)
		r.wantAnswer(want, "s", call, event.ForSession, token)
		r.wantStatus(200, fmt.Sprintf(`"verdict":%q`, map[store.Role]string{store.Agent: "ask", store.App: "allow"}[role]), daemon.RemotePath, string(hook), token)
	}
}

func TestWebhookIsSignedOrNotSent(t *testing.T) {
	r := start(t, filepath.Join(t.TempDir(), "fleet.db"))
	key, shop := []byte(rand.Text()), bearer(r.token("shop", store.App))
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", req.Header.Get("Webhook-Id"), req.Header.Get("Webhook-Timestamp"), body)
		var message struct {
			Type string
			Data store.Approval
		}
		json.Unmarshal(body, &message)
		if req.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
			message.Type != "approval.requested" || message.Data.Session != "chat-4711" || message.Data.EndUser != "ann-4711" {
			t.Errorf("got %s with %v", body, req.Header)
		}
		if req.URL.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
			return
		}
		r.wantStatus(200, "once", "/api/v1/approvals/"+message.Data.ID+"/answer", `{"answer":"once"}`, shop)
	}))
	defer receiver.Close()
	const policy = "approvals: {wait: 5m, webhook: {url: %q, secret_variable: SHOP_HOOK}}"
	r.policy(fmt.Sprintf(policy, receiver.URL))
	t.Setenv("SHOP_HOOK", "")
	if d := <-r.await(shop); !strings.Contains(d.Reason, "cannot be signed") {
		t.Errorf("without a secret: %+v", d)
	}
	t.Setenv("SHOP_HOOK", "whsec_"+base64.StdEncoding.EncodeToString(key))
	if d := <-r.await(shop); d.Verdict != event.Allow {
		t.Errorf("got %+v", d)
	}

	r.policy(fmt.Sprintf(policy, receiver.URL+"/gone"))
	decision := r.await(shop)
	eventually(t, "the failure is logged", func() bool { return len(r.log(store.Query{Rule: "approval-webhook-failed"})) == 1 })
	must(t, r.Store.Answer(t.Context(), r.pending().ID, event.Once, "ops"))
	if d := <-decision; d.Verdict != event.Allow {
		t.Errorf("got %+v", d)
	}
}

func TestAnAgentCannotGoRoundTheQueue(t *testing.T) {
	r := start(t, newStore(t))
	r.policy("approvals: {wait: 5m}")
	decision, call := r.await(), shell("curl https://new.example")
	waiting := r.pending()
	r.wantAnswer(event.Deny, "chat-4711", call, event.ForSession)
	must(t, r.Store.Answer(t.Context(), waiting.ID, event.ForSession, "ops"))
	<-decision
	r.want(event.Allow, "chat-4711", call)
}
