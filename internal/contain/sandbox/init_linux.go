package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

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
	if len(os.Args) != 1 || os.Args[0] != initName {
		return
	}
	in := &initProcess{link: &link{file: os.NewFile(linkFD, "link")}, master: -1, slave: -1}
	if err := in.start(); err != nil {
		_ = in.link.send(failureMessage(err)) // if the supervisor is gone, nobody is left to tell
		syscall.Exit(1)
	}
	go in.obey()
	_ = in.link.send(in.reap())
	syscall.Exit(0)
}

// initProcess is the parent of everything inside, and stays unconfined itself.
type initProcess struct {
	link          *link
	plan          plan
	root          *root // nil in the fallback
	master, slave int   // of the terminal
	command       int
	reaped        atomic.Bool
}

func (in *initProcess) start() error {
	// A collection would wait for the confined thread, which may wait for the supervisor.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	volunteerForOOM()
	if err := errors.Join(
		unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
	); err != nil {
		return fmt.Errorf("prepare init: %w", err)
	}
	// Init must outlive the command. Ignoring these instead would be inherited.
	go catch(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	m, err := in.link.receive()
	if err != nil {
		return fmt.Errorf("receive the plan: %w", err)
	}
	c := codec{data: m.body, reading: true}
	if in.plan.code(&c); c.err != nil {
		return fmt.Errorf("read the plan: %w", c.err)
	}
	rules, err := in.build()
	if err != nil {
		return err
	}
	if in.command, err = in.launch(rules); err != nil {
		return err
	}
	_ = in.link.send(message{kind: started}) // obey notices a supervisor that is gone
	return nil
}

// build sets up the namespaces and the terminal, and gathers the Landlock rules.
func (in *initProcess) build() (*ruleset, error) {
	p := &in.plan
	if err := in.isolate(); err != nil {
		return nil, err
	}
	rules, err := newRuleset(p.abi, p.grants)
	if err != nil || !p.hasTerminal() {
		return rules, err
	}
	if in.master, in.slave, err = p.terminal.Open(); err != nil {
		return nil, err
	}
	return rules, rules.allow(in.slave, deviceAccess&fileAccess)
}

func (in *initProcess) isolate() error {
	p, networkLink := &in.plan, os.NewFile(networkLinkFD, "network link")
	if p.tier == Fallback {
		return network.Prepare(p.network, networkLink)
	}
	root, err := newRoot()
	if err == nil {
		err = network.Prepare(p.network, networkLink)
	}
	if err != nil {
		return settings(readSetting).noNamespaces(err)
	}
	in.root, err = root, root.enter(p.mounts)
	p.grants = append(p.grants, root.overlays...)
	return err
}

// obey delivers the supervisor's signals, makes its mounts, and kills the command when the link ends.
func (in *initProcess) obey() {
	for {
		m, err := in.link.receive()
		if in.reaped.Load() {
			return
		}
		if err != nil {
			_ = unix.Kill(in.command, unix.SIGKILL)
			return
		}
		if m.kind == cover {
			in.cover(m)
			continue
		}
		sig := unix.Signal(m.value)
		if m.kind == signalChild {
			_ = unix.Kill(in.command, sig)
			continue
		}
		own, _ := unix.Getpgid(in.command)
		group := cmp.Or(in.foreground(), own)
		if sig == unix.SIGCONT {
			group = own // it was the command that stopped, whatever job it runs
		}
		if group > 1 && group != unix.Getpid() {
			_ = unix.Kill(-group, sig)
		}
	}
}

// foreground gives the terminal's foreground job, or 0.
func (in *initProcess) foreground() int {
	group, err := unix.IoctlGetUint32(in.slave, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return int(group)
}

// reap collects orphans until the command ends, and gives the last message.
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
		_ = in.link.send(message{kind: stopped})
	}
	in.reaped.Store(true)
	if in.plan.tier == Full && childrenLeft() {
		return message{kind: exiting, value: uint32(status)}
	}
	for childrenLeft() {
		killChildren(func(int) bool { return true })
	}
	return message{kind: exited, value: uint32(status)}
}

// childrenLeft reaps the dead and reports whether any child lives.
func childrenLeft() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil); pid <= 0 && err != unix.EINTR {
			return err == nil
		}
	}
}

// catch delivers signals to c, but for those that our parent had ignored, as nohup does.
func catch(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}
