package judge

import "testing"

func TestEndpoint(t *testing.T) {
	const whole = "https://judge.example/v1/chat/completions"
	for base, want := range map[string]string{
		"https://judge.example": whole, "https://judge.example/v1/": whole, whole: whole, whole + "?version=2": whole + "?version=2",
	} {
		if got := endpoint(base, "/v1/chat/completions"); got != want {
			t.Errorf("%s became %s", base, got)
		}
	}
}
