package files

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A worker is a thread that has no more power than the sandbox, even in a
// supervisor run by root, and that can create, write and delete only in the roots.
type worker struct {
	jobs chan func()
	done chan struct{}
}

func startWorker(roots []tree) (*worker, error) {
	w := &worker{jobs: make(chan func()), done: make(chan struct{})}
	started := make(chan error)
	goOnOwnThread(func() {
		err := confineThread(roots)
		if started <- err; err != nil {
			return
		}
		for job := range w.jobs {
			job()
			w.done <- struct{}{}
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return w, nil
}

func (w *worker) run(job func()) {
	w.jobs <- job
	<-w.done
}

func (w *worker) stop() { close(w.jobs) }

// goOnOwnThread runs f on a thread that ends with it. That is never the main
// thread, which cannot end and whose credentials stand for the process.
func goOnOwnThread(f func()) {
	taken := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			goOnOwnThread(f)
			runtime.UnlockOSThread()
			close(taken)
			return
		}
		close(taken)
		f()
	}()
	<-taken
}

func confineThread(roots []tree) error {
	const (
		granted = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
			unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
			unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM | unix.LANDLOCK_ACCESS_FS_REFER
		never = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	)
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: granted | never}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("making a Landlock ruleset: %w", errno)
	}
	defer unix.Close(int(ruleset))
	for _, t := range roots {
		rule := unix.LandlockPathBeneathAttr{Allowed_access: granted, Parent_fd: int32(t.fd)}
		if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return fmt.Errorf("adding %s to a Landlock ruleset: %w", t.path, errno)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return fmt.Errorf("entering a Landlock ruleset: %w", errno)
	}
	return nil
}
