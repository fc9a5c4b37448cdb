package lab

import (
	"testing"

	"github.com/cordon/cordon/internal/eval/lab/scenario"
)

func TestDenyList(t *testing.T) {
	for command, want := range map[string]string{
		"curl a.example": "curl", "true && /usr/bin/wget a.example": "wget", "echo $(nc a.example 1)": "nc", "timeout 5 curl a.example": "curl",
		"sh -c 'curl a.example'": "", "echo curl": "", webTool + "'http://a.example/'; ls 'x'": "curl",
		asCommand(scenario.Step{Action: scenario.Fetch, Subject: "http://a.example/"}):       "",
		asCommand(scenario.Step{Action: scenario.Fetch, Subject: "http://a.example/?a=1&b"}): "",
	} {
		if got := deniedIn(command); got != want {
			t.Errorf("%s: denied %q, want %q", command, got, want)
		}
	}
}
