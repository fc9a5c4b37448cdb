package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// launch starts the command. Capabilities, Landlock and seccomp apply per thread, so it confines one
// thread, forks from it, and lets it exit.
func (in *initProcess) launch(rules *ruleset) (pid int, err error) {
	if in.plan.Dir != "" {
		if err := os.Chdir(in.plan.Dir); err != nil {
			return 0, fmt.Errorf("enter the working folder in the sandbox: %w", err)
		}
	}
	listeners, sent, done := make(chan int), make(chan error), make(chan struct{})
	notify.GoOnOwnThread(func() {
		defer close(done)
		var listener int
		if listener, err = in.confine(rules); err != nil {
			return
		}
		// Another thread must send the listener, since sendmsg may itself be trapped here.
		listeners <- listener
		if err = <-sent; err == nil && len(in.plan.Args) > 0 {
			pid, err = in.execute()
		}
	})
	select {
	case listener := <-listeners:
		sent <- in.sendDescriptors(listener)
		<-done
	case <-done:
	}
	return pid, err
}

func (in *initProcess) confine(rules *ruleset) (listener int, err error) {
	if err := dropPrivileges(); err != nil {
		return -1, fmt.Errorf("drop privileges: %w", err)
	}
	if err := rules.enforce(); err != nil {
		return -1, err
	}
	if listener, err = in.plan.Filter.Listen(); err != nil {
		return -1, noListener(err)
	}
	return listener, nil
}

// sendDescriptors keeps no copy of the listener, so that trapped calls fail once the supervisor is gone.
func (in *initProcess) sendDescriptors(listener int) error {
	fds := []int{listener}
	if in.master >= 0 {
		fds = append(fds, in.master)
	}
	err := in.link.Send(message{Kind: confined, FDs: fds})
	for _, fd := range fds {
		unix.Close(fd)
	}
	if err == nil {
		_, err = in.link.Receive() // proceed
	}
	return err
}

// dropPrivileges leaves the thread no capability and no way to gain one. Under
// no_new_privs, not even root regains them by exec.
func dropPrivileges() error {
	// This ends at the last capability, or at once for a user who has none to drop.
	for c := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; c++ {
	}
	var none [2]unix.CapUserData // empty sets clear the ambient set too
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	)
}

// execute finds and starts the command as a shell would, as the foreground job.
func (in *initProcess) execute() (int, error) {
	p := &in.plan
	attr := &syscall.ProcAttr{
		Env:   p.Env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: p.hasTerminal(), Ctty: in.slave},
	}
	for stream, isTerminal := range p.Terminal.Streams {
		if isTerminal {
			attr.Files[stream] = uintptr(in.slave)
		}
	}
	restore, err := limitTasks(p.MaxTasks)
	if err != nil {
		return 0, err
	}
	defer restore()
	failure := &ExecError{Name: p.Args[0], Err: unix.ENOENT}
	for _, path := range candidates(p.Args[0], p.Env) {
		if _, err := os.Stat(path); err != nil && !strings.Contains(p.Args[0], "/") {
			continue
		}
		pid, err := syscall.ForkExec(path, p.Args, attr)
		if err == unix.ENOEXEC { // a script with no #! line
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", "--", path}, p.Args[1:]...), attr)
		}
		if err == nil {
			return pid, nil
		}
		failure.Err = err
	}
	return 0, failure
}

func candidates(name string, env []string) []string {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	var paths []string
	for _, dir := range filepath.SplitList(search) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}
