package rules

import (
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkSurvey takes Go's own sources for a large workspace.
func BenchmarkSurvey(b *testing.B) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		New(Config{Workspace: resolved(strings.TrimSpace(string(root)))})
	}
}
