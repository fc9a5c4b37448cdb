package shell

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/base/printable"
)

// recorder is a System that knows one program, "show".
type recorder struct{ log []string }

func (r *recorder) Exec(sh *Shell, args []Value, _ Value) Value {
	if args[0].Text == "show" {
		for _, arg := range args[1:] {
			r.log = append(r.log, "<"+arg.Text+">")
		}
	}
	return sh.Hole(args[0].Text, Taint{})
}

func (r *recorder) ReadFile(sh *Shell, file Value) Value {
	return sh.Hole("file", Taint{Secrets: []string{file.Text}})
}
func (r *recorder) WriteFile(*Shell, Value, Value, bool) {}
func (r *recorder) Getenv(sh *Shell, name string) Value  { return sh.Hole(name, Taint{}) }
func (r *recorder) Resolve(dir, name string) string      { return path.Join(dir, name) }
func (r *recorder) Unreadable(string)                    { r.log = append(r.log, "unreadable") }

func follow(code string) string {
	r := &recorder{}
	New(r, "/").Run(Literal(code), Value{})
	return strings.Join(r.log, "")
}

// These scripts only print, so bash can confirm each answer.
var expansions = map[string]string{
	`show a\ b 'c $d' "e\"f\g" $'h\x41' ""`:             `<a b><c $d><e"f\g><hA><>`,
	`x='a  b'; show $x "$x" 1${x}2`:                     `<a><b><a  b><1a><b2>`,
	`x=; show $x "$x" ${x:-d} ${y:=e} $y`:               `<><d><e><e>`,
	`show {a,b}{1,2} x{y}`:                              `<a1><a2><b1><b2><x{y}>`,
	`a=(1 "2 3"); a+=(4); show "${a[@]}" ${a[1]}`:       `<1><2 3><4><2><3>`,
	`x=a/b.c; show ${x##*/} ${x%.c} ${x/b/z} ${x:2:1}`:  `<b.c><a/b><a/z.c><b>`,
	`x=y; y=z; show ${!x}`:                              `<z>`,
	`IFS=,; x=a,b; show $x`:                             `<a><b>`,
	`x=1; (x=2); x=3 true; echo | x=4; show $x`:         `<1>`,
	`show "$(printf '%s-%s\n' a b c d)" $(echo -n e f)`: "<a-b\nc-d><e><f>",
	`f() { show "$2" "$@"; }; f a b`:                    `<b><a><b>`,
	`set -- a b; shift; show $1`:                        `<b>`,
	`for i in a "b c"; do show "$i"; done`:              `<a><b c>`,
	`c='show "a b"'; eval "$c"`:                         `<a b>`,
	`read -r x <<< 'a b'; export y="$x"; show "$y"`:     `<a b>`,
	"x=1; read y <<E\n$x\\$x\nE\nshow $y":               `<1$x>`,
	"x=1; read y <<'E'\n$x\nE\nshow $y":                 `<$x>`,
}

func TestExpansions(t *testing.T) {
	for code, want := range expansions {
		if got := follow(code); got != want {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
	}
}

func TestBashAgrees(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	for code, want := range expansions {
		cmd := exec.Command("bash", "-c", `show() { printf '<%s>' "$@"; }; `+code)
		cmd.Dir, cmd.Env = t.TempDir(), []string{}
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Errorf("%s: bash prints %q, %v; want %q", code, got, err, want)
		}
	}
}

func TestEveryPossibleValueIsFollowed(t *testing.T) {
	if got := follow(`x=a; if maybe; then x=b; fi; y=$x; show $y`); got != "<b><a>" {
		t.Errorf("got %s", got)
	}
}

func TestTaintSurvivesBeingParsedAgain(t *testing.T) {
	out := New(&recorder{}, "/").Run(Literal(`x=$(<key); eval "echo '$x'"`), Value{})
	if !slices.Equal(out.Secrets, []string{"key"}) {
		t.Errorf("got %+v", out)
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", "a b", "it's", "\x1b[0m\n", "~", "{a,b}", "a=b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "\x00") && follow("show "+printable.ShellWord(text)) != "<"+text+">" {
			t.Errorf("%q is quoted as %s", text, printable.ShellWord(text))
		}
	})
}
