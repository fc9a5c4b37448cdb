package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// sink is a file that a statement's output goes to.
type sink struct {
	path              Value
	appending, stdout bool
}

// redirected follows a statement with its redirections.
func (sh *Shell) redirected(s *syntax.Stmt, stdin Value) Value {
	var sinks []sink
	for _, r := range s.Redirs {
		fd := ""
		if r.N != nil {
			fd = r.N.Value
		}
		if socket, ok := inputFromSocket(r, fd, sinks); ok {
			stdin = sh.Read(socket, stdin)
		}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = sh.feed(fd, sh.heredoc(r), stdin)
		case syntax.WordHdoc:
			stdin = sh.feed(fd, Join([]Value{sh.text(r.Word), Literal("\n")}, ""), stdin)
		case syntax.RdrIn, syntax.DplIn:
			if path, ok := sh.redirectPath(r, fd); ok {
				stdin = sh.Read(path, stdin)
			}
		default:
			if path, ok := sh.redirectPath(r, fd); ok {
				appending := r.Op == syntax.AppOut || r.Op == syntax.AppAll || r.Op == syntax.RdrInOut || r.Op == syntax.DplOut
				sinks = append(sinks, sink{path, appending, fd == "" || fd == "1"})
			}
		}
	}
	out := sh.command(s.Cmd, stdin)
	if s.Cmd == nil && len(sinks) == 0 {
		out = stdin // $(<file)
	}
	passed := out
	for _, to := range sinks {
		switch {
		case IsOutput(to.path.Text):
		case to.stdout:
			sh.Write(to.path, out, to.appending)
			passed = Value{}
		default:
			sh.Write(to.path, sh.Hole("stderr", Taint{Secrets: out.Secrets}), to.appending)
		}
	}
	return passed
}

// inputFromSocket returns the connection that "0>&1" makes a statement's input, as a reverse shell does.
func inputFromSocket(r *syntax.Redirect, fd string, sinks []sink) (Value, bool) {
	toInput := r.Op == syntax.DplOut && fd == "0" || r.Op == syntax.DplIn && (fd == "" || fd == "0")
	for _, to := range sinks {
		if toInput && (strings.HasPrefix(to.path.Text, "/dev/tcp/") || strings.HasPrefix(to.path.Text, "/dev/udp/")) {
			return to.path, true
		}
	}
	return Value{}, false
}

// redirectPath returns the file that r opens or duplicates, if there is one.
func (sh *Shell) redirectPath(r *syntax.Redirect, fd string) (Value, bool) {
	path := sh.text(r.Word)
	if (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(path.Text, "0123456789-") == "" {
		return sh.descriptor(path.Text)
	}
	sh.open(fd, path)
	return path, true
}

// feed puts a text on a descriptor, and returns the statement's input.
func (sh *Shell) feed(fd string, text, stdin Value) Value {
	if fd == "" || fd == "0" {
		return text
	}
	sh.open(fd, sh.newPipe(pipe{content: text}))
	// The program may read that descriptor itself.
	if stdin.Text == "" {
		return text
	}
	return Join([]Value{stdin, text}, "\n")
}

// open remembers the path on a descriptor beyond the standard three.
func (sh *Shell) open(fd string, path Value) {
	if fd > "2" || len(fd) > 1 {
		if sh.fds == nil {
			sh.fds = map[string]Value{}
		}
		sh.fds[fd] = path
	}
}

func (sh *Shell) descriptor(fd string) (path Value, ok bool) {
	for s := sh; s != nil && !ok; s = s.parent {
		path, ok = s.fds[fd]
	}
	return path, ok
}

// heredoc returns a here-document's text. Whether that is code or data is for
// the program that reads it to say.
func (sh *Shell) heredoc(r *syntax.Redirect) Value {
	if r.Hdoc == nil {
		return Value{}
	}
	delimiter := r.Word.Lit()
	quoted := delimiter == "" || strings.Contains(delimiter, `\`)
	parts := make([]Value, len(r.Hdoc.Parts))
	for i, part := range r.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			parts[i] = Join(sh.expansion(part), " ")
		case quoted:
			parts[i] = sh.literal(lit.Value)
		default:
			parts[i] = sh.literal(unescape(lit.Value, "$`\\"))
		}
	}
	return Join(parts, "")
}
