package sandbox

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRestrictedHosts(t *testing.T) {
	for _, c := range []struct {
		refused string
		tier    Tier
		want    string
	}{
		{"namespaces", Full, "(unavailable: true): a container"},
		{"mounts", Full, "(unavailable: true)"},
		{"namespaces", Fallback, "ran, confined"},
		{"mounts", Fallback, "ran, confined"},
		{"landlock", Full, "(unavailable: true): Landlock is switched off"},
		{"landlock", Fallback, "(unavailable: true): Landlock is switched off"},
	} {
		t.Run(c.refused+"/"+c.tier.String(), func(t *testing.T) {
			b := newBox(t, c.tier)
			script := []string{"sh", "-c", "echo > f && printf ran; ls $OUTSIDE 2> /dev/null || echo , confined"}
			out, _ := b.control(slices.Concat([]string{self(), "refusing", c.refused}, b.supervisor(), script)...).CombinedOutput()
			if !strings.Contains(string(out), c.want) {
				t.Errorf("got %q, want %q", out, c.want)
			}
		})
	}
}

func TestFirstLandlockIsTooOld(t *testing.T) {
	b := newBox(t, Fallback)
	b.ABI = 1
	if out, _ := b.inside("true").CombinedOutput(); !strings.Contains(string(out), "Linux 5.19") {
		t.Errorf("got %q", out)
	}
}

func TestSandboxesDoNotNest(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.ReadOnly = []string{b.base + "/setup.json"}
		if out, _ := b.inside(append(b.supervisor(), "true")...).CombinedOutput(); !strings.Contains(string(out), "(unavailable: true)") ||
			!strings.Contains(string(out), "do not nest") {
			t.Errorf("got %q", out)
		}
	})
}

func TestCauseNamesItsFix(t *testing.T) {
	for want, host := range map[string]map[string]string{
		"apparmor_restrict_unprivileged_userns=0": {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
		"max_user_namespaces=15000":               {"/proc/sys/user/max_user_namespaces": "0"},
		"unprivileged_userns_clone=1":             {"/proc/sys/kernel/unprivileged_userns_clone": "0"},
		"CONFIG_USER_NS":                          {},
		"seccomp=unconfined": {
			"/proc/self/status": "Seccomp:\t2", "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
	} {
		err := hostSettings(func(path string) string { return host[path] }).noNamespaces(unix.EPERM)
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q in it", err, want)
		}
	}
}
