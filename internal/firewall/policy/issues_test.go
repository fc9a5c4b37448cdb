package policy

import (
	"reflect"
	"testing"
)

func TestIssueSettingsFromAnUntrustedFileOnlyTighten(t *testing.T) {
	const loose = "issues: {auto_dispatch: all, bots: 7, agent: [sh, -c, x], triage: true, names: {review: Rex}}"
	trusted, err := Default().Extend("p.yaml", []byte(loose))
	if s := trusted.Issues(); err != nil || s.Dispatch != DispatchAll || s.Bots[0] != 7 || len(s.Agent) != 3 || s.Names["review"] != "Rex" || s.MaxRounds != 3 {
		t.Errorf("trusted: %+v, %v", s, err)
	}
	untrusted, _ := Default().Tighten("p.yaml", []byte(loose))
	if s := untrusted.Issues(); !reflect.DeepEqual(s, Default().Issues()) {
		t.Errorf("untrusted: %+v", s)
	}
	if len(untrusted.Ignored()) > 0 || !untrusted.HasUntrustedIssues() || trusted.HasUntrustedIssues() {
		t.Errorf("agents would be told %q", untrusted.Ignored())
	}
	if strict, _ := trusted.Tighten("p.yaml", []byte("issues: {auto_dispatch: never}")); strict.Issues().Dispatch != DispatchNever {
		t.Error("a stricter mode was ignored")
	}
}
