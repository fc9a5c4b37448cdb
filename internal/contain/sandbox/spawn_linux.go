package sandbox

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/terminal"
)

// shape is all that must be known of a sandbox to start its init.
type shape struct {
	tier     Tier
	isolated bool // it has a network namespace
	streams  [3]*os.File
}

// spawned is an init that waits for its plan.
type spawned struct {
	pid         int
	link        *link
	networkLink *os.File
}

// Spare is the init of a full sandbox that comes up, which takes milliseconds,
// while the caller gets on with its Spec. It does nothing until it gets a plan.
type Spare struct {
	shape shape
	ready chan struct{}
	init  spawned // zero if it failed, or was taken
}

// StartSpare starts an init for a Spec of the full tier with these streams, and
// with a Network if isolated. The caller must close it.
func StartSpare(isolated bool, stdin, stdout, stderr *os.File) *Spare {
	s := &Spare{shape: shape{Full, isolated, [3]*os.File{stdin, stdout, stderr}}, ready: make(chan struct{})}
	go func() {
		defer close(s.ready)
		s.init, _ = s.shape.spawn() // Start tries again, and says what is wrong
	}()
	return s
}

// Close ends the init, unless a sandbox has taken it. s may be nil.
func (s *Spare) Close() {
	if init := s.take(); init.pid != 0 {
		_ = unix.Kill(init.pid, unix.SIGKILL) // it is our child, and not yet reaped
		reap(init.pid)
		init.link.file.Close()
		init.networkLink.Close()
	}
}

func (s *Spare) take() (init spawned) {
	if s != nil {
		<-s.ready
		init, s.init = s.init, spawned{}
	}
	return init
}

// takeOrSpawn returns an init of exactly that shape.
func (s *Spare) takeOrSpawn(want shape) (spawned, error) {
	if s != nil && s.shape == want {
		if init := s.take(); init.pid != 0 {
			return init, nil
		}
	}
	return want.spawn()
}

// spawn starts init, with no environment and no hold on the user's terminal.
func (s shape) spawn() (spawned, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return spawned{}, err
	}
	defer null.Close()
	attr := &syscall.ProcAttr{Dir: "/", Sys: s.attributes()}
	relay := terminal.Find(s.streams)
	for i, stream := range s.streams {
		if stream == nil || relay != nil && relay.Settings.Streams[i] {
			stream = null
		}
		attr.Files = append(attr.Files, stream.Fd())
	}
	ours, theirs, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return spawned{}, err
	}
	defer theirs.Close()
	networkLink, theirNetworkLink, err := socketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		ours.Close()
		return spawned{}, err
	}
	defer theirNetworkLink.Close()
	attr.Files = append(attr.Files, theirs.Fd(), theirNetworkLink.Fd())
	pid, err := s.fork(attr)
	if err != nil {
		ours.Close()
		networkLink.Close()
		return spawned{}, err
	}
	return spawned{pid, &link{file: ours}, networkLink}, nil
}

func (s shape) fork(attr *syscall.ProcAttr) (pid int, err error) {
	if s.tier == Fallback {
		// Should init be killed, what it leaves comes to us: see killStrays.
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			return 0, fmt.Errorf("become a subreaper: %w", err)
		}
	}
	if pid, err = syscall.ForkExec("/proc/self/exe", []string{initName}, attr); err == nil {
		return pid, nil
	}
	if s.tier == Full {
		return 0, settings(readSetting).noNamespaces(fmt.Errorf("create namespaces: %w", err))
	}
	return 0, fmt.Errorf("start the sandbox's init: %w", err)
}

func (s shape) attributes() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true}
	if s.tier == Fallback {
		attr.Pdeathsig = unix.SIGCONT // even a stopped init must notice that we are gone
		return attr
	}
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if s.isolated {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	// Init keeps the user's own ID, so exec would take away all but these.
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_DAC_OVERRIDE}
	return attr
}

func reap(pid int) {
	for err := error(unix.EINTR); err == unix.EINTR; {
		_, err = unix.Wait4(pid, nil, 0, nil)
	}
}
