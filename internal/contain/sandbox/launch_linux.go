package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// launch starts the command. Capabilities, Landlock and seccomp belong to a
// thread, so it confines one, forks from that one, and lets it end.
func (in *initProcess) launch(rules *ruleset) (pid int, err error) {
	if in.plan.dir != "" {
		if err := os.Chdir(in.plan.dir); err != nil {
			return 0, fmt.Errorf("enter the working folder in the sandbox: %w", err)
		}
	}
	listeners, sent, done := make(chan int), make(chan error), make(chan struct{})
	onSpareThread(func() {
		defer close(done)
		var listener int
		if listener, err = in.confine(rules); err != nil {
			return
		}
		// This thread cannot send it: the sending may itself be trapped.
		listeners <- listener
		if err = <-sent; err == nil && len(in.plan.args) > 0 {
			pid, err = in.execute()
		}
	})
	select {
	case listener := <-listeners:
		sent <- in.handOver(listener)
		<-done
	case <-done:
	}
	return pid, err
}

// onSpareThread runs f on a thread that ends with it, which the main thread never does.
func onSpareThread(f func()) {
	locked := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			onSpareThread(f)
			close(locked)
			return
		}
		close(locked)
		f()
	}()
	<-locked
}

func (in *initProcess) confine(rules *ruleset) (listener int, err error) {
	if err := dropPrivileges(); err != nil {
		return -1, fmt.Errorf("drop privileges: %w", err)
	}
	if err := network.Confine(in.plan.network); err != nil {
		return -1, err
	}
	if err := rules.enforce(); err != nil {
		return -1, err
	}
	if listener, err = in.plan.filter.Listen(); err != nil {
		return -1, noListener(err)
	}
	return listener, nil
}

// handOver keeps no copies, so that trapped calls fail once the supervisor is gone.
func (in *initProcess) handOver(listener int) error {
	fds := []int{listener}
	if in.master >= 0 {
		fds = append(fds, in.master)
	}
	err := in.link.send(message{kind: confined, fds: fds})
	for _, fd := range fds {
		unix.Close(fd)
	}
	if err == nil {
		_, err = in.link.receive() // proceed
	}
	return err
}

// dropPrivileges leaves the thread no capability and no way to gain one. Under
// no_new_privs, not even root regains them by exec.
func dropPrivileges() error {
	// This ends at the last capability, or at once for a user who has none to drop.
	for c := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; c++ {
	}
	var none [2]unix.CapUserData // which clears the ambient set too
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	)
}

// execute finds and starts the command as a shell would, as the foreground job.
func (in *initProcess) execute() (int, error) {
	p := &in.plan
	attr := &syscall.ProcAttr{
		Env:   p.env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: p.hasTerminal(), Ctty: in.slave},
	}
	for stream, isTerminal := range p.terminal.Streams {
		if isTerminal {
			attr.Files[stream] = uintptr(in.slave)
		}
	}
	restore, err := limitTasks(p.maxTasks)
	if err != nil {
		return 0, err
	}
	defer restore()
	failure := &ExecError{Name: p.args[0], Err: unix.ENOENT}
	for _, path := range candidates(p.args[0], p.env) {
		if _, err := os.Stat(path); err != nil && !strings.Contains(p.args[0], "/") {
			continue
		}
		pid, err := syscall.ForkExec(path, p.args, attr)
		if err == unix.ENOEXEC { // a script with no #! line
			pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", "--", path}, p.args[1:]...), attr)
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
