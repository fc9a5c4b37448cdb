package files

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/sandbox/files/rules"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// A writer is the program behind a call, going by its command line, which it can fake. That decides
// only how it is told that a change was held, and whether it may delete a file that the user's own
// history lacks too, as any checkout may.
type writer struct {
	pid int
	// verb is git's subcommand, or "" for any other program. Git runs an alias as a new process.
	verb string
}

func writerOf(c *notify.Call) writer { return writer{c.Pid, gitVerb(c.Pid)} }

func gitVerb(pid int) string {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	args := strings.Split(string(line), "\x00")
	if verb, dashed := strings.CutPrefix(path.Base(args[0]), "git-"); dashed {
		return verb
	} else if verb != "git" {
		return ""
	}
	for i := 1; i < len(args); i++ {
		if slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix", "--attr-source"}, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

func (w writer) isGit() bool { return w.verb != "" }

func (w writer) is(verbs ...string) bool { return slices.Contains(verbs, w.verb) }

// checksOut reports whether w is git, and about to record in the index of l what it writes now.
func (w writer) checksOut(l rules.Layout) bool {
	return w.isGit() && l.GitDir != "" && unix.Access(l.GitDir+"/"+indexLock, unix.F_OK) == nil
}

// stashes reports whether w removes the untracked files that "git stash" has just saved.
func (w writer) stashes() bool {
	if !w.is("clean") {
		return false
	}
	text, _ := notify.StatusOf(w.pid, "PPid")
	parent, _ := strconv.Atoi(text)
	return gitVerb(parent) == "stash"
}

// stderrOf returns the caller's standard error, or nil.
func stderrOf(c *notify.Call) *os.File {
	f, _ := c.File(2) // the summary says it too
	return f
}

// printLine writes a line to a program's standard error, unless that would block.
// It is for what the program itself cannot be made to report.
func printLine(stderr *os.File, text string) {
	conn, err := stderr.SyscallConn()
	if err != nil {
		return
	}
	line := "cordon: " + printable.Line(text[:min(len(text), 600)]) + "\n"
	_ = conn.Control(func(fd uintptr) {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0); n > 0 {
			_, _ = unix.Write(int(fd), []byte(line))
		}
	})
}

// printToCaller is say for the caller of c.
func printToCaller(c *notify.Call, text string) {
	stderr := stderrOf(c)
	defer stderr.Close()
	printLine(stderr, text)
}
