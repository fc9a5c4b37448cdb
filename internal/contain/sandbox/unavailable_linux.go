package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unavailableError says why this host cannot give a tier, and what to change.
type unavailableError struct{ cause, fix string }

func (e *unavailableError) Error() string { return e.cause + "; to fix it, " + e.fix }
func (e *unavailableError) Unwrap() error { return ErrUnavailable }

func oldKernel(lack string) error {
	return &unavailableError{"the kernel is too old (" + lack + ")", "use Linux 5.19 or later"}
}

func noLandlock(errno unix.Errno) error {
	switch {
	case errno == unix.EOPNOTSUPP:
		return &unavailableError{"Landlock is switched off", `add "landlock" to the lsm= list on the kernel's command line`}
	case hostSettings(readKernelFile).filtered():
		return &unavailableError{"a seccomp filter refuses Landlock, or the kernel lacks it",
			"use Linux 5.19 or later, and Docker 23 or later or a seccomp profile that allows the landlock_* calls"}
	}
	return &unavailableError{"the kernel has no Landlock", "use Linux 5.19 or later, built with CONFIG_SECURITY_LANDLOCK"}
}

func nested() error {
	return &unavailableError{"this process is already in a sandbox that brokers system calls, and those do not nest",
		"start cordon outside that sandbox"}
}

// checkNotNested detects Cordon's own filter, which answers EBUSY to a request that the kernel would
// reject as malformed. Another program's sandbox is detected only when the filter is installed.
func checkNotNested() error {
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0)
	if errno == unix.EBUSY {
		return nested()
	}
	return nil
}

// noListener explains why the filter could not be installed.
func noListener(err error) error {
	if errors.Is(err, unix.EBUSY) {
		return nested()
	}
	return oldKernel(fmt.Sprintf("seccomp user notification: %v", err))
}

// hostSettings reads a file of /proc, and returns "" if it is missing. Tests supply their own.
type hostSettings func(path string) string

func readKernelFile(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func (h hostSettings) filtered() bool { return strings.Contains(h("/proc/self/status"), "Seccomp:\t2") }

// noNamespaces explains a failure to create namespaces or to use them. The
// error number is the same for most causes, so it looks at the host's settings.
func (h hostSettings) noNamespaces(failure error) error {
	because := func(cause, fix string) error {
		return &unavailableError{fmt.Sprintf("%s (%v)", cause, failure), fix}
	}
	switch {
	case h("/proc/sys/user/max_user_namespaces") == "0":
		return because("user namespaces are switched off", "run: sudo sysctl -w user.max_user_namespaces=15000")
	case h("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return because("user namespaces are kept for root", "run: sudo sysctl -w kernel.unprivileged_userns_clone=1")
	case errors.Is(failure, unix.ENOSPC):
		return because("a limit on namespaces is reached", "raise the user.max_*_namespaces sysctls")
	case h.filtered():
		return because("a container or an outer sandbox refuses namespaces, as Docker's default seccomp profile does",
			"run cordon outside it, or start the container with --security-opt seccomp=unconfined "+
				"--security-opt apparmor=unconfined --security-opt systempaths=unconfined")
	case h("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return because("AppArmor restricts user namespaces, as on Ubuntu 24.04",
			`give cordon an AppArmor profile with the "userns," rule, or run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`)
	}
	return because("namespaces cannot be used here",
		"use a kernel built with CONFIG_USER_NS, outside any chroot; in Docker, add --security-opt systempaths=unconfined")
}

// checkPtraceScope fails if Yama keeps the supervisor from reading the arguments of trapped calls.
func (h hostSettings) checkPtraceScope(tier Tier, root bool) error {
	// Scope 2 requires CAP_SYS_PTRACE, which the owner of a user namespace has inside it.
	scope := h("/proc/sys/kernel/yama/ptrace_scope")
	if scope == "3" || scope == "2" && tier == Fallback && !root {
		return &unavailableError{"Yama's ptrace scope " + scope + " keeps cordon from reading the command's system calls",
			"set the sysctl kernel.yama.ptrace_scope to 1 (leaving scope 3 takes a reboot)"}
	}
	return nil
}
