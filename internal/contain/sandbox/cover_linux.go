package sandbox

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
)

// Cover mounts substitute, a file that the sandbox can read, over the file at path. The mount lasts
// until the host replaces that file. Only the full tier supports it.
func (p *Process) Cover(path, substitute string) error {
	return p.askInit(cover, path+"\x00"+substitute)
}

// Uncover removes what hides the file or folder at path. Only the full tier supports it.
func (p *Process) Uncover(path string) error { return p.askInit(uncover, path) }

// askInit has init change the mounts, and waits for it.
func (p *Process) askInit(kind ipc.Kind, body string, fds ...int) error {
	if p.tier != Full {
		return errors.ErrUnsupported
	}
	answer, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answer.Close()
	err = p.link.Send(message{Kind: kind, Body: []byte(body), FDs: append([]int{int(pipe.Fd())}, fds...)})
	if err := errors.Join(err, pipe.Close()); err != nil {
		return err
	}
	switch text, err := io.ReadAll(answer); {
	case string(text) == changed:
		return nil
	case len(text) > 0:
		return errors.New(string(text))
	default:
		return errors.Join(errors.New("the sandbox's init did not answer"), err)
	}
}

// changed is init's answer if all went well.
const changed = "ok"

func (in *initProcess) changeMounts(m message) {
	if len(m.FDs) == 0 { // out of descriptors
		return
	}
	pipe := os.NewFile(uintptr(m.FDs[0]), "answer")
	defer pipe.Close()
	path, substitute, _ := strings.Cut(string(m.Body), "\x00")
	answer, err := changed, error(unix.EMFILE)
	switch {
	case m.Kind == cover:
		err = in.root.bindOver(substitute, path)
	case m.Kind == uncover:
		err = in.root.uncover(path)
	case m.Kind == addMount && len(m.FDs) > 1:
		err = in.root.addMount(m.FDs[1], path)
	case m.Kind == removeMount:
		err = in.root.removeMount(path)
	}
	if err != nil {
		answer = err.Error()
	}
	_, _ = pipe.WriteString(answer) // fails only if the supervisor is gone
}

// uncover detaches every mount at target.
func (r *root) uncover(target string) error {
	for {
		at, err := r.open(target)
		if err == unix.ENOENT {
			return nil
		} else if err != nil {
			return err
		}
		err = detach(at)
		if unix.Close(at); err == unix.EINVAL { // it is no mount point, or one of the host's
			return nil
		} else if err != nil {
			return err
		}
	}
}

func detach(mount int) error {
	return unix.Unmount("/proc/self/fd/"+strconv.Itoa(mount), unix.MNT_DETACH)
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
