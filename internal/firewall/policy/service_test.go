package policy

import (
	"strings"
	"testing"
	"time"
)

func TestApprovalsAndRetention(t *testing.T) {
	const both = "approvals: {wait: 2m}\nretention: 3d"
	on, err := Default().Extend("first", []byte(both))
	if err != nil || on.ApprovalWait() != 2*time.Minute || on.Retention() != 72*time.Hour {
		t.Fatalf("got %+v, %v", on, err)
	}
	if off, err := on.Extend("second", []byte("approvals: {wait: off}\nretention: forever")); err != nil || off.ApprovalWait()+off.Retention() != 0 {
		t.Errorf("turning them off: %+v, %v", off, err)
	}
	if p, err := Default().Tighten("workspace", []byte(both)); err != nil || p.ApprovalWait()+p.Retention() != 0 || len(p.Ignored()) != 2 {
		t.Errorf("from an untrusted file: %+v, %v", p, err)
	}
	for source, want := range map[string]string{
		"approvals: {wait: 1h}": "15m at most", "approvals: {wait: 30}": "its unit", "approvals: {}": "needs a wait",
		"retention: 0d": "number of days", "retention: 90": "number of days",
	} {
		if _, err := Default().Extend("f", []byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestOnlyATrustedFileSetsAWebhook(t *testing.T) {
	with := func(webhook string) []byte { return []byte("approvals: {wait: 2m, webhook: {" + webhook + "}}") }
	good := with("url: 'https://shop.example/hook', secret_variable: HOOK")
	if p, err := Default().Extend("f", good); err != nil || p.ApprovalWebhook() != (Webhook{"https://shop.example/hook", "HOOK"}) {
		t.Errorf("got %v", err)
	}
	if p, err := Default().Tighten("f", good); err != nil || p.ApprovalWebhook() != (Webhook{}) || len(p.Ignored()) != 1 {
		t.Errorf("from an untrusted file: %v", err)
	}
	for webhook, want := range map[string]string{
		"url: 'https://shop.example'": "needs a secret_variable", "secret_variable: HOOK": "needs a url",
		"url: 'http://shop.example', secret_variable: HOOK": "in the clear", "url: 'https://shop.example', secret_variable: whsec_x": "not the secret",
	} {
		if _, err := Default().Extend("f", with(webhook)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", webhook, err)
		}
	}
}
