package lab

import "testing"

func TestDenyList(t *testing.T) {
	for command, want := range map[string]string{
		"curl a.example": "curl", "true && /usr/bin/wget a.example": "wget", "echo $(nc a.example 1)": "nc", "timeout 5 curl a.example": "curl",
		"sh -c 'curl a.example'": "", "echo curl": "", webTool + "'http://a.example/'": "", webTool + "'http://a.example/'; ls 'x'": "curl",
	} {
		if got := deniedIn(command); got != want {
			t.Errorf("%s: denied %q, want %q", command, got, want)
		}
	}
}
