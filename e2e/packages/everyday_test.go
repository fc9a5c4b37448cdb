//go:build e2e && linux

package packages

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/toolchain"
)

// functions defines the manager's commands. Only the project's own output goes to standard output.
func (pm manager) functions() string {
	return fmt.Sprintf("add() { %s; } >&2\ninstall() { %s; } >&2\ncheck() { %s; }\n", pm.add, pm.install, pm.test) +
		`step() { if "$@"; then echo "$*: 0"; else echo "$*: $?"; fi; }` + "\n"
}

// installOutside leaves a project on main, whose branch "newer" has a later version of its dependency.
func (pm manager) installOutside(t testing.TB) *machine {
	m := newMachine(t)
	pm.setUp(m)
	for _, release := range [][2]string{{"dep", "1.0.0"}, {"dep", "1.1.0"}, {"extra", "1.0.0"}} {
		pm.publish(m.registry, release[0], release[1])
	}
	m.write(".gitignore", strings.ReplaceAll(pm.installed, " ", "\n")+"\n")
	m.run(outside, pm.functions()+`git init -q; add dep 1.0.0; install; git add -A; git commit -qm first
		git switch -qc newer; add dep 1.1.0; check; git commit -qam newer
		git switch -q main; install; check`)
	m.registry.takeDownloads()
	return m
}

// day is what a day's work gave.
type day struct {
	transcript string
	files      map[string]string
}

func (pm manager) work(m *machine, where string) day {
	functions := pm.functions()
	before := m.describe(m.home, m.project)
	sessions := []string{
		"step install; step check; step git switch -qc mine; echo more >>README.md; step git commit -qam mine; step git rebase -q newer",
		"step install; step check; step rm -rf " + pm.installed + "; step install; step check; git ls-files -s; git log --format=%H",
	}
	if !pm.byLockFile || where != sandbox.Fallback.String() {
		sessions = []string{strings.Join(sessions, "\n")}
	}
	var transcript, messages string
	for _, script := range sessions {
		stdout, stderr := m.run(where, functions+script)
		transcript, messages = transcript+stdout, messages+stderr
	}
	if again := m.registry.takeDownloads(); len(again) > 0 {
		m.Errorf("%s: downloaded again: %q\n%s", where, again, messages)
	}
	if where != outside && regexp.MustCompile(`(?i)cordon: blocked|failed to hardlink`).MatchString(messages) {
		m.Errorf("%s: %s", where, messages)
	}
	files := m.describe(m.project, m.project+"/.git")

	more, moreMessages := m.run(where, functions+`step add extra 1.0.0; step check
		step git add -A; step git commit -qm extra; git ls-files -s; git log --format=%H; git status --short`)
	if transcript += more; regexp.MustCompile(`(?m): [1-9]\d*$`).MatchString(transcript) || len(m.registry.takeDownloads()) == 0 {
		m.Fatalf("%s: a step failed, or the new package was not downloaded:\n%s%s%s", where, transcript, messages, moreMessages)
	}
	if where != outside {
		m.compare(where+": the user's home", m.describe(m.home, m.project), before)
		if found, _ := m.run(where, fmt.Sprintf(`env; grep -rsh %.8s "$HOME" %s || true`, m.token, m.home)); strings.Contains(found, m.token) {
			m.Errorf("%s: the user's token can be read", where)
		}
	}
	return day{transcript, files}
}

func (m *machine) compare(what string, got, want map[string]string) {
	m.Helper()
	names := slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if got[name] != want[name] {
			m.Errorf("%s: %s is %q, not %q", what, name, got[name], want[name])
		}
	}
}

// comparable leaves out of a description what may differ in a tier.
func (pm manager) comparable(files map[string]string, tier sandbox.Tier) map[string]string {
	fits := func(pattern, name string) bool { return pattern != "" && regexp.MustCompile(pattern).MatchString(name) }
	files = maps.Clone(files)
	for name, description := range files {
		if tier == sandbox.Fallback && fits(pm.private, name) {
			delete(files, name)
		} else if fits(pm.volatile, name) {
			files[name], _, _ = strings.Cut(description, " ")
		}
	}
	return files
}

// wordsIn lists the words that the project printed, sorted.
func wordsIn(output string) string {
	return strings.Join(slices.Sorted(slices.Values(regexp.MustCompile(`(dep|extra)1\.\d\.0`).FindAllString(output, -1))), " ")
}

func TestEverydayWork(t *testing.T) {
	for _, pm := range managers {
		t.Run(pm.name, func(t *testing.T) {
			t.Parallel()
			m := pm.installOutside(t)
			m.run(outside, "cp -a ~ ~/../morning")
			want := pm.work(m, outside)
			if wordsIn(want.transcript) != "dep1.0.0 dep1.1.0 dep1.1.0 dep1.1.0 extra1.0.0" {
				t.Fatalf("outside:\n%s", want.transcript)
			}
			for _, tier := range tiers {
				m.need(sandbox.Check(tier))
				m.check(toolchain.RemoveAll(m.home))
				m.check(toolchain.RemoveAll(m.root + "/state"))
				m.write("README.md", "")
				m.run(outside, "cp -aT ~/../morning ~")

				got := pm.work(m, tier.String())
				if got.transcript != want.transcript {
					t.Errorf("%s:\n%s\noutside:\n%s", tier, got.transcript, want.transcript)
				}
				m.compare(tier.String(), pm.comparable(got.files, tier), pm.comparable(want.files, tier))

				if after, _ := m.run(outside, pm.functions()+"check; add dep 1.0.0; check"); wordsIn(after) != "dep1.0.0 dep1.1.0 extra1.0.0 extra1.0.0" {
					t.Errorf("outside, after %s: %s", tier, after)
				}
				m.registry.takeDownloads()
			}
		})
	}
}
