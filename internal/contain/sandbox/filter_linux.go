package sandbox

import (
	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
	"github.com/cordon/cordon/internal/contain/sandbox/seccomp"
)

const newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// filterRules returns the deny list, followed by the calls that go to the supervisor.
func filterRules(tier Tier, abi landlockABI, traps []notify.Trap) []seccomp.Rule {
	rules := alwaysRefused()
	if tier == Fallback {
		// Without an IPC namespace, these reach the objects of the user's other programs.
		rules = append(rules, refuse(unix.EPERM,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)...)
	}
	if tier == Fallback && abi < abiScopes {
		rules = append(rules, unscopedSignalRules()...)
	}
	if abi < abiTruncate {
		rules = append(rules, truncationRules()...)
	}
	// A sigaction that only reads the current handler does not concern package restart.
	rules = append(rules, seccomp.Rule{Nr: unix.SYS_RT_SIGACTION, Arg: 1, Values: []uint32{0}, Action: seccomp.Allow})
	for _, t := range traps {
		rule := seccomp.Rule{Nr: t.Nr, Arg: t.Arg, Action: seccomp.Notify}
		// A rule sees only an argument's low 32 bits. For a wider mask it sends every call, and Serve filters them.
		if t.Unless != 0 {
			rule.Mask, rule.Values = t.Unless, []uint32{0}
		} else if len(t.Values) > 0 {
			rule.Values = t.Values
		} else if t.Mask>>32 == 0 {
			rule.Mask = uint32(t.Mask)
		}
		rules = append(rules, rule)
	}
	return rules
}

func alwaysRefused() []seccomp.Rule {
	// ENOSYS makes programs use the older call, whose arguments a filter can see.
	rules := refuse(unix.ENOSYS,
		unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		unix.SYS_FILE_SETATTR)
	rules = append(rules, refuse(unix.EPERM,
		// Mounts and namespaces.
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS, unix.SYS_LISTNS,
		unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
		// The user's keys and the host's log, and ways to files that take no path.
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_SYSLOG,
		unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		// Wide kernel interfaces that builds do not need. userfaultfd could also stall the brokers' reads.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		// These need a capability as well.
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
		unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_VHANGUP)...)
	denied := seccomp.Refuse(unix.EPERM)
	return append(rules,
		seccomp.Rule{Nr: unix.SYS_CLONE, Mask: newNamespaces, Action: denied},
		seccomp.Rule{Nr: unix.SYS_UNSHARE, Mask: newNamespaces | unix.CLONE_NEWTIME, Action: denied},
		// With the supervisor gone, a listener made inside could approve the trapped calls.
		seccomp.Rule{Nr: unix.SYS_SECCOMP, Arg: 1, Mask: unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, Action: seccomp.Refuse(unix.EBUSY)},
		// Typing into a terminal, taking the console, and loading line disciplines.
		seccomp.Rule{Nr: unix.SYS_IOCTL, Arg: 1, Action: denied, Values: []uint32{
			unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCCONS, unix.TIOCSETD}},
		seccomp.Rule{Nr: unix.SYS_IOCTL, Arg: 1, Action: seccomp.Refuse(unix.EOPNOTSUPP), Values: fileChangingIoctls()},
	)
}

// fileChangingIoctls change a file or folder through a descriptor that was
// opened for reading, which Landlock does not notice.
func fileChangingIoctls() []uint32 {
	const (
		fsSetXattr        = 0x401c5820
		fsSetVersion      = 0x40087602
		ext4SetVersion    = 0x40086604
		btrfsSnapCreate   = 0x50009401
		btrfsSubvolCreate = 0x5000940e
		btrfsSnapDestroy  = 0x5000940f
		btrfsSnapCreate2  = 0x50009417
		btrfsSubvolMake2  = 0x50009418
		btrfsSubvolFlags  = 0x4008941a
		btrfsSnapDestroy2 = 0x5000943f
	)
	return []uint32{
		unix.FS_IOC_SETFLAGS, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY,
		fsSetXattr, fsSetVersion, ext4SetVersion,
		btrfsSnapCreate, btrfsSubvolCreate, btrfsSnapDestroy,
		btrfsSnapCreate2, btrfsSubvolMake2, btrfsSubvolFlags, btrfsSnapDestroy2,
	}
}

// truncationRules replace Landlock's truncation right before Linux 6.2. They refuse the ways to
// shorten a file without opening it for writing.
func truncationRules() []seccomp.Rule {
	rules := append(refuse(unix.EPERM, unix.SYS_TRUNCATE), refuse(unix.ENOSYS, unix.SYS_OPENAT2)...)
	for _, call := range callsOf(opens) {
		rules = append(rules, seccomp.Rule{
			Nr: call.nr, Arg: call.path + 1, Mask: unix.O_TRUNC | unix.O_ACCMODE,
			Values: []uint32{unix.O_TRUNC | unix.O_RDONLY, unix.O_TRUNC | unix.O_ACCMODE},
			Action: seccomp.Refuse(unix.EACCES),
		})
	}
	return rules
}

// unscopedSignalRules refuse the ways to signal that [processTree] cannot check, because the target is
// in memory or behind a descriptor.
func unscopedSignalRules() []seccomp.Rule {
	const fioSetOwn = 0x8901
	denied := seccomp.Refuse(unix.EPERM)
	return append(refuse(unix.ENOSYS, unix.SYS_PIDFD_SEND_SIGNAL),
		seccomp.Rule{Nr: unix.SYS_FCNTL, Arg: 1, Values: []uint32{unix.F_SETOWN_EX}, Action: denied},
		seccomp.Rule{Nr: unix.SYS_IOCTL, Arg: 1, Values: []uint32{fioSetOwn, unix.SIOCSPGRP}, Action: denied},
	)
}

func refuse(errno unix.Errno, calls ...int) []seccomp.Rule {
	rules := make([]seccomp.Rule, len(calls))
	for i, nr := range calls {
		rules[i] = seccomp.Rule{Nr: nr, Action: seccomp.Refuse(errno)}
	}
	return rules
}
