package sandbox

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Cover mounts substitute, a file that the sandbox can read, over the file at path. The mount lasts
// until the host replaces that file. Only the full tier supports it.
func (p *Process) Cover(path, substitute string) error {
	if p.tier != Full {
		return errors.ErrUnsupported
	}
	answer, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answer.Close()
	err = p.link.Send(message{Kind: cover, Body: []byte(path + "\x00" + substitute), FDs: []int{int(pipe.Fd())}})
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
	if len(m.FDs) == 0 { // out of descriptors: the supervisor reads that as success, but checks the mount itself
		return
	}
	pipe := os.NewFile(uintptr(m.FDs[0]), "answer")
	defer pipe.Close()
	path, substitute, _ := strings.Cut(string(m.Body), "\x00")
	if err := in.root.bindOver(substitute, path); err != nil {
		_, _ = pipe.WriteString(err.Error()) // fails only if the supervisor is gone
	}
}

// bindOver is bind for a target that must exist.
func (r *root) bindOver(source, target string) error {
	at, err := r.open(target)
	if err != nil {
		return err
	}
	defer unix.Close(at)
	tree, err := cloneOf(source, readOnlyMount)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return moveMount(tree, at)
}
