package sandbox

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// spawn starts init, with no environment and no descriptor for the user's terminal.
func (p *Process) spawn(streams [3]*os.File) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	attr := &syscall.ProcAttr{Dir: "/", Sys: p.initAttributes()}
	for i, stream := range streams {
		if stream == nil || p.terminal != nil && p.terminal.Settings.Streams[i] {
			stream = null
		}
		attr.Files = append(attr.Files, stream.Fd())
	}
	for _, ours := range []**ipc.Conn{&p.link, &p.networkLink} { // linkFD and networkLinkFD
		var theirs *os.File
		if *ours, theirs, err = ipc.Pair(); err != nil {
			return err
		}
		defer theirs.Close()
		attr.Files = append(attr.Files, theirs.Fd())
	}
	if p.tier == Fallback {
		// If init is killed, its orphans become our children: see killOrphans.
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("become a subreaper: %w", err)
		}
	}
	if p.init, err = syscall.ForkExec("/proc/self/exe", []string{initName}, attr); err == nil {
		return nil
	}
	if p.tier == Full {
		return hostSettings(readKernelFile).noNamespaces(fmt.Errorf("create namespaces: %w", err))
	}
	return fmt.Errorf("start the sandbox's init: %w", err)
}

func (p *Process) initAttributes() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if p.tier == Fallback {
		attr.Pdeathsig = unix.SIGCONT // even a stopped init must notice that we are gone
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if p.network.Mode() == network.Isolated {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings, attr.GidMappings = onlyID(os.Geteuid()), onlyID(os.Getegid())
	// Init keeps the user's own ID, so exec drops every capability that is not ambient.
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
	return attr
}

func onlyID(id int) []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
}

func reap(pid int) {
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, err = unix.Wait4(pid, nil, 0, nil)
	}
}
