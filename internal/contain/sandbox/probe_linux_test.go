package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
)

// probe makes one kind of system call, and exits 0 if it succeeds.
func probe(name string, args []string) {
	args = append(args, "")
	n, _ := strconv.Atoi(args[0])
	err := map[string]func() error{
		"prlimit":  func() error { return unix.Prlimit(n, unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
		"priority": func() error { return unix.Setpriority(unix.PRIO_PROCESS, n, 19) },
		"affinity": func() error {
			var set unix.CPUSet
			_ = unix.SchedGetaffinity(0, &set)
			return unix.SchedSetaffinity(n, &set)
		},
		"tgkill": func() error { return unix.Tgkill(n, n, unix.SIGCONT) },
		"pidfd": func() error {
			fd, err := unix.PidfdOpen(n, 0)
			if err != nil {
				return err
			}
			return unix.PidfdSendSignal(fd, unix.SIGCONT, nil, 0)
		},
		"sysv": func() error {
			_, err := unix.SysvShmAttach(n, 0, 0)
			return err
		},
		"truncate": func() error { return unix.Truncate(args[0], 0) },
		"open-truncating": func() error {
			_, err := unix.Open(args[0], unix.O_RDONLY|unix.O_TRUNC, 0)
			return err
		},
		"connect": func() error {
			fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
			return unix.Connect(fd, &unix.SockaddrUnix{Name: args[0]})
		},
		"datagram": func() error {
			fd, _ := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
			return unix.Sendto(fd, nil, 0, &unix.SockaddrUnix{Name: args[0]})
		},
		"type": func() error { return unix.IoctlSetPointerInt(0, unix.TIOCSTI, '#') },
		"keyring": func() error {
			_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_PROCESS_KEYRING, true)
			return err
		},
		"io_uring": func() error {
			var params [120]byte
			if _, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&params)), 0); errno != 0 {
				return errno
			}
			return nil
		},
		"namespace": func() error {
			_, err := syscall.ForkExec("/bin/true", []string{"true"},
				&syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
			return err
		},
		"listener": func() error {
			_, err := confinedThread([]seccomp.Rule{{Nr: unix.SYS_ACCT, Action: seccomp.Notify}}).Listen()
			return err
		},
	}[name]()
	if err != nil {
		fmt.Fprintln(os.Stderr, name+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func confinedThread(rules []seccomp.Rule) seccomp.Program {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // or installing the filter fails
	program, err := seccomp.Assemble(rules)
	if err != nil {
		panic(err)
	}
	return program
}

// execRefusing runs a command as on a host that refuses something.
func execRefusing(what string, args []string) {
	program := confinedThread(map[string][]seccomp.Rule{
		// Docker.
		"namespaces": append(refuse(unix.EPERM, unix.SYS_UNSHARE, unix.SYS_PIDFD_GETFD),
			seccomp.Rule{Nr: unix.SYS_CLONE, Mask: newNamespaces, Action: seccomp.Refuse(unix.EPERM)}),
		// Ubuntu 24.04 creates the namespaces and refuses their use.
		"mounts":   refuse(unix.EACCES, unix.SYS_MOUNT, unix.SYS_FSOPEN),
		"ptrace":   refuse(unix.EPERM, unix.SYS_PTRACE),
		"landlock": refuse(unix.EOPNOTSUPP, unix.SYS_LANDLOCK_CREATE_RULESET),
	}[what])
	if err := program.Install(); err != nil {
		panic(err)
	}
	panic(unix.Exec(args[0], args, os.Environ()))
}
