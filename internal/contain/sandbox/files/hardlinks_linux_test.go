package files_test

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

const linked = `mkdir -p node_modules/p; echo stored >../outside/f; ln ../outside/f node_modules/p/f; cd node_modules/p; `

func TestASharedFileIsCopiedBeforeAChange(t *testing.T) {
	for name, script := range map[string]string{
		"append": "echo x >>f", "overwrite": "echo x >f", "truncate": "probe truncate f", "chmod": "chmod +x f", "fchmod": "probe fchmod f",
		"touch": "touch -c -d 2001-01-01 f", "futimes": "probe futimes f", "through /dev/fd": "exec 3<f; echo x >/dev/fd/3",
		"by a second name": "ln f g; echo x >>g; rm f; ln g f", "after a move": "ln f g; mv ../p ../q; rm g; echo x >>f; mv ../q ../p",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script = "cd node_modules/p; " + script + "; cat f; stat -c %a f"
			control := newScene(t, linked)
			before := control.state("outside")
			want, err := control.outside(script)
			if err != nil || control.state("outside") == before {
				t.Fatalf("the control left the store alone: %v\n%s", err, want)
			}
			inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
				s := newScene(t, linked)
				before := s.state("outside")
				if got := s.succeeds(tier, script); got != want || s.state("outside") != before {
					t.Errorf("got %q, want %q; the store is now\n%s", got, want, s.state("outside"))
				}
			})
		})
	}
}

func TestOtherNamesOfAFile(t *testing.T) {
	for _, c := range []struct{ name, setup, script, watch string }{
		{"open, with its own name gone", linked, `exec 3<node_modules/p/f; rm -r node_modules; echo x >/dev/fd/3`, "outside"},
		{"a protected file", settings + "ln .claude/settings.json f", `echo x >f`, "ws/.claude"},
	} {
		t.Run(c.name, func(t *testing.T) { refusedInside(t, bothTiers, c.setup, c.script, c.watch) })
	}
}

func TestLinksWithinTheWorkspaceStayLinked(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		newScene(t, "mkdir d; echo 1 >a; ln a d/b").succeeds(tier, `echo 2 >>a; mv d e; ln a c; echo 3 >>c; chmod 600 a
			test "$(cat e/b | xargs) $(stat -c '%a %h' e/b)" = "1 2 3 600 3"`)
	})
}

func TestLinkFromAStore(t *testing.T) {
	inEachTier(t, func(t *testing.T, tier sandbox.Tier) {
		s := newScene(t, "mkdir ../outside/store; echo stored | tee ../outside/store/f >../outside/other")
		s.stores = []string{s.path("outside/store")}
		before := s.state("outside")
		s.succeeds(tier, `ln ../outside/store/f f; test f -ef ../outside/store/f; chmod 644 f; test f -ef ../outside/store/f; echo x >>f
			if ln ../outside/other g || ln ../outside/store/../other g || ln ../outside/store/f .envrc; then exit 1; fi`)
		if s.state("outside") != before || !strings.Contains(s.state("ws"), `"stored\nx\n"`) {
			t.Errorf("%s%s", s.state("outside"), s.state("ws"))
		}
	})
}
