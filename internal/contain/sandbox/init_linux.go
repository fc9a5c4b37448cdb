package sandbox

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/ipc"
	"github.com/cordon/cordon/internal/contain/sandbox/network"
)

// How the supervisor starts init.
const (
	initName      = "cordon-init"
	linkFD        = 3
	networkLinkFD = 4
)

// Init must be the first call in main, and in TestMain of a package whose tests
// start sandboxes. It returns at once unless this process is a sandbox's init.
func Init() {
	if len(os.Args) == 1 && os.Args[0] == clonerName {
		serveClone()
	}
	if len(os.Args) != 1 || os.Args[0] != initName {
		return
	}
	link, err := ipc.Open(linkFD)
	if err != nil {
		syscall.Exit(1)
	}
	in := &initProcess{link: link, master: -1, slave: -1}
	if err := in.start(); err != nil {
		_ = in.link.Send(failureMessage(err)) // if the supervisor is gone, nobody is left to tell
		syscall.Exit(1)
	}
	go in.serveSupervisor()
	_ = in.link.Send(in.reap())
	syscall.Exit(0)
}

// initProcess is the parent of everything inside, and stays unconfined itself.
type initProcess struct {
	link          *ipc.Conn
	plan          plan
	root          *root // nil in the fallback
	master, slave int   // of the terminal
	command       int
	reaped        atomic.Bool
}

func (in *initProcess) start() error {
	// A garbage collection would wait for the confined thread, which may be waiting for the supervisor.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	raiseOOMScore()
	if err := errors.Join(
		unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
	); err != nil {
		return fmt.Errorf("prepare init: %w", err)
	}
	// Init must outlive the command. It catches these signals because the command would inherit SIG_IGN.
	go catchSignals(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	m, err := in.link.Receive()
	if err != nil {
		return fmt.Errorf("receive the plan: %w", err)
	}
	if err := gob.NewDecoder(bytes.NewReader(m.Body)).Decode(&in.plan); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	rules, err := in.build()
	if err != nil {
		return err
	}
	if in.command, err = in.launch(rules); err != nil {
		return err
	}
	_ = in.link.Send(message{Kind: started}) // serveSupervisor notices if the supervisor is gone
	return nil
}

// build sets up the namespaces and the terminal, and gathers the Landlock rules.
func (in *initProcess) build() (*ruleset, error) {
	p := &in.plan
	if err := in.isolate(); err != nil {
		return nil, err
	}
	rules, err := newRuleset(p.ABI, p.Network, p.Grants)
	if err != nil || !p.hasTerminal() {
		return rules, err
	}
	if in.master, in.slave, err = p.Terminal.Open(); err != nil {
		return nil, err
	}
	return rules, rules.allow(in.slave, deviceAccess&fileAccess)
}

func (in *initProcess) isolate() error {
	p := &in.plan
	if p.Tier == Fallback {
		return nil
	}
	root, err := newRoot()
	if err == nil && p.Network == network.Isolated {
		err = network.Prepare(networkLinkFD)
	}
	if err != nil {
		return hostSettings(readKernelFile).noNamespaces(err)
	}
	in.root, err = root, root.enter(p.Mounts)
	p.Grants = append(p.Grants, root.overlays...)
	return err
}

// serveSupervisor delivers the supervisor's signals, makes its mounts, and kills the command when the link closes.
func (in *initProcess) serveSupervisor() {
	for {
		m, err := in.link.Receive()
		if in.reaped.Load() {
			return
		}
		if err != nil {
			_ = unix.Kill(in.command, unix.SIGKILL)
			return
		}
		if m.Kind != signalChild && m.Kind != signalGroup {
			in.changeMounts(m)
			continue
		}
		sig := unix.Signal(m.Value)
		if m.Kind == signalChild {
			_ = unix.Kill(in.command, sig)
			continue
		}
		own, _ := unix.Getpgid(in.command)
		group := cmp.Or(in.foreground(), own)
		if sig == unix.SIGCONT {
			group = own // resume the command itself, whichever job is in the foreground
		}
		if group > 1 && group != unix.Getpid() {
			_ = unix.Kill(-group, sig)
		}
	}
}

// foreground returns the terminal's foreground process group, or 0.
func (in *initProcess) foreground() int {
	group, err := unix.IoctlGetUint32(in.slave, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return int(group)
}

// reap reaps orphans until the command ends, and returns the last message for the supervisor.
func (in *initProcess) reap() message {
	var status unix.WaitStatus
	for in.command != 0 {
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
		if err != nil && err != unix.EINTR {
			return failureMessage(fmt.Errorf("wait for the command: %w", err))
		}
		if pid != in.command {
			continue
		}
		if !status.Stopped() {
			break
		}
		_ = in.link.Send(message{Kind: stopped})
	}
	in.reaped.Store(true)
	for childrenLeft() && in.plan.Tier == Fallback { // in a PID namespace they die with init
		killChildren(func(int) bool { return true })
	}
	return message{Kind: exited, Value: uint32(status)}
}

// childrenLeft reaps dead children and reports whether any is still alive.
func childrenLeft() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); pid <= 0 && err != unix.EINTR {
			return err == nil
		}
	}
}

// catchSignals delivers signals to c, except those that our parent left ignored, as nohup does.
func catchSignals(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}
