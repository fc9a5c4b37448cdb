package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Cover shows standIn, which the sandbox can read, in place of the file at
// path, until the host replaces that. Only the full tier can.
func (p *Process) Cover(path, standIn string) error {
	if p.tier != Full {
		return errors.ErrUnsupported
	}
	answer, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answer.Close()
	err = p.link.send(message{kind: cover, body: []byte(path + "\x00" + standIn), fds: []int{int(pipe.Fd())}})
	if err := errors.Join(err, pipe.Close()); err != nil {
		return err
	}
	text, err := io.ReadAll(answer)
	if len(text) > 0 {
		return errors.New(string(text))
	}
	return err
}

func (in *initProcess) cover(m message) {
	if len(m.fds) == 0 { // no room for it, which the supervisor takes for success, but then checks
		return
	}
	pipe := os.NewFile(uintptr(m.fds[0]), "answer")
	defer pipe.Close()
	path, standIn, _ := strings.Cut(string(m.body), "\x00")
	if err := in.root.bindOver(standIn, path); err != nil {
		_, _ = pipe.WriteString(err.Error()) // unless the supervisor is gone
	}
}

// bindOver is bind for a target that must exist.
func (r *root) bindOver(source, target string) error {
	at, err := r.open(target)
	if err != nil {
		return err
	}
	defer unix.Close(at)
	tree, err := cloneOf(source, sealedMount)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return moveMount(tree, at)
}
