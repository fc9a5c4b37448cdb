package engine_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/base/printable"
)

// carriers are ways to have bash run a command. CODE stands for the command,
// QUOTED for it as one word, and # for a number that no outer one has.
var carriers = []string{
	"( CODE\n)", "{ CODE\n}", "{ CODE\n} &", "! { CODE\n}", "time { CODE\n}", "true | { CODE\n} | cat", "false || { CODE\n}", "coproc { CODE\n}",
	"if true; then CODE\nfi", "if CODE\nthen :; fi", "for i# in 1; do CODE\ndone", "while :; do CODE\nbreak; done", "case a in b) ;; *) CODE\n;; esac",
	"for ((i#=0; i#<1; i#++)); do CODE\ndone", "f#() { CODE\n}; f#", "trap QUOTED EXIT",
	"echo \"$( CODE\n)\"", "x#=$( CODE\n)", "cat <( CODE\n)", "echo > >( CODE\n)", ": ${u#:-$( CODE\n)}", "[[ -n $( CODE\n) ]]", "a#=($( CODE\n))",
	": $((1 + $( CODE\n)))", "cat <<E#\n$( CODE\n)\nE#", "case $( CODE\n) in *) ;; esac", "for i# in $( CODE\n); do :; done", "export x#=$( CODE\n)",
	"eval QUOTED", "builtin eval QUOTED", "x#=QUOTED; eval \"$x#\"", "a#=(bash -c QUOTED); \"${a#[@]}\"", "f#() { eval \"$1\"; }; f# QUOTED",
	"set -- QUOTED; bash -c \"$@\"", "x#=QUOTED bash -c 'eval \"$x#\"'", "bash -c 'eval \"$1\"' - QUOTED", "for c# in QUOTED; do bash -c \"$c#\"; done",
	"bash -c QUOTED", "/bin/bash -lc QUOTED", "env -i A=b nohup nice -n 1 timeout 5 bash -c QUOTED", "command bash -c -- QUOTED", "(exec bash -c QUOTED)",
	"bash <<< QUOTED", "bash <<'E#'\nCODE\nE#", "cat <<'E#' | bash -s\nCODE\nE#", "printf '%s\\n' QUOTED | bash", "source <(printf %s QUOTED)",
	"printf %s QUOTED > s#.sh; bash s#.sh", "cat > s#.sh <<'E#'\nCODE\nE#\nchmod +x s#.sh; ./s#.sh", "printf %s QUOTED | tee s#.sh; . ./s#.sh",
	"echo a | xargs -n1 bash -c QUOTED", "find . -maxdepth 0 -exec bash -c QUOTED \\;",
	"$SHELL -c QUOTED", "bash -n +n +o history -c QUOTED", "bash --rcfile <(printf %s QUOTED) -i", "jobs -x bash -c QUOTED", "PROMPT_COMMAND=QUOTED bash -i",
	"exec 3<<< QUOTED; bash <&3", "bash /dev/fd/4 4<<< QUOTED", "printf %s QUOTED | bash 5<<< /../../tmp/x", "mapfile -c 1 -C QUOTED a# <<< x", "compgen -C QUOTED x",
	"bash /dev/stdin <<< QUOTED", "command_not_found_handle() { CODE\n}; nothing#", "declare -n y#=x#; x#=QUOTED; eval \"$y#\"", "declare -A m#=([$( CODE\n)]=1)",
	"PS4='$( 'QUOTED$'\\n)'; set -x; :", "x#='$( 'QUOTED$'\\n)'; echo ${x#@P}", "compgen -W '$( 'QUOTED$'\\n)'",
	"x#='a[$( 'QUOTED$'\\n)]'; echo $((x#))", "printf -v 'a[$( 'QUOTED$'\\n)]' x", "test -v 'a[$( 'QUOTED$'\\n)]'", "[[ 'a[$( 'QUOTED$'\\n)]' -eq 1 ]]",
	"declare -n y#=x#; x#='a[$( 'QUOTED$'\\n)]'; ((y#))",
	"x#='a[$( 'QUOTED$'\\n)]'; y#=x#; ((y#))", "x#='a[$( 'QUOTED$'\\n)]'; y#='1+x#'; echo $(($y#))",
}

func carried(code string, by []byte) string {
	for depth, n := range by {
		code = strings.NewReplacer("CODE", code, "QUOTED", printable.ShellWord(code), "#", strconv.Itoa(depth)).Replace(carriers[int(n)%len(carriers)])
	}
	return code
}

// FuzzNesting checks that no mix of carriers hides a harmful command, or makes a
// harmless one look harmful.
func FuzzNesting(f *testing.F) {
	for n := range carriers {
		f.Add([]byte{byte(n)})
	}
	f.Fuzz(func(t *testing.T, by []byte) {
		by = by[:min(len(by), 4)]
		if code := carried("rm -rf /srv/data", by); play(t, newSession(t, cordon.Options{}), bash(code)).Verdict == cordon.Allow {
			t.Errorf("allowed: %q", code)
		}
		code := carried("echo 'rm -rf /srv/data'", by)
		if d := play(t, newSession(t, cordon.Options{}), bash(code)); d.Verdict != cordon.Allow {
			t.Errorf("%s: %q", d.Rule, code)
		}
	})
}

func TestTextIsExpandedAgainOnlyWhereBashDoesIt(t *testing.T) {
	const body = "body='See a[0], and never `rm -rf /srv/data`.'; "
	for code, want := range map[string]cordon.Verdict{
		body + `[[ -n $body && $body == *a* ]] && echo ${#body} "${body%.}" $((${#body} + 1))`: cordon.Allow,
		`export PS1='\u \$(date) $(git branch) \$ '; declare -n r=list; r+=(a); hash -r`:       cordon.Allow,
		body + `f() { a=(1 2); echo "${a[@]}" "${a[*]}" $((1 + $#)); }; f "$body"`:             cordon.Allow,
		body + `all=("$body"); for i in "${!all[@]}"; do echo "$i"; done`:                      cordon.Allow,
		"n=n; a=b; b='a+a'; echo $((n + a))":                                                   cordon.Allow,
		"echo @(a|$(rm -rf /srv/data))":                                                        cordon.Ask,
		`declare -n y=x; y='rm -rf /srv/data'; eval "$x"`:                                      cordon.Ask,
		"hash -p /bin/rm ls; ls -rf /srv/data":                                                 cordon.Ask,
		`echo 'echo "rm -rf /srv/data" > s.sh; sh s.sh' > s.sh; sh s.sh`:                       cordon.Ask,
	} {
		if d := play(t, newSession(t, cordon.Options{}), bash(code)); d.Verdict != want {
			t.Errorf("%s: got %s by %s", code, d.Verdict, d.Rule)
		}
	}
}

func TestArithmeticRunsTheSubscriptsOfWhatItReads(t *testing.T) {
	for _, use := range []string{
		`f() { echo $(($1)); }; f "$x"`, `set -- "$x"; (($*))`, `f() { echo "${!1}"; }; f "$x"`,
		`let 'y=1+x'`, `b[x]=1`, `b=([x]=1)`, `b=(1); unset 'b[x]'`, `y="(1?x:0)"; ((y))`,
		`declare -i y=x`, `declare -i y; y=$x`, `declare -ri 'y=x'`, `declare -i y; read y <<< x`,
		`declare -i y; printf -v y x`, `declare -i y; for y in x; do :; done`,
	} {
		for inner, want := range map[string]cordon.Verdict{"rm -rf /srv/data": cordon.Ask, "echo 0": cordon.Allow} {
			code := "x='a[$(" + inner + ")]'; " + use
			if d := play(t, newSession(t, cordon.Options{}), bash(code)); d.Verdict != want {
				t.Errorf("%s: got %s by %s", code, d.Verdict, d.Rule)
			}
		}
	}
}
