package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	ownCgroup    = "/proc/self/cgroup"
	cgroupPrefix = "cordon-"
)

// cgroup is the folder of a sandbox's own cgroup (version 2), or "" if it has none.
type cgroup string

// delegatedParent returns the folder in which to create a sandbox's cgroup, or "". That is the parent
// of our own cgroup, because one that holds processes cannot give its children a controller. It must
// be in the tree that systemd delegates to the user: the rest is not ours, even as root.
func delegatedParent(root, membership string, uid int) string {
	_, path, _ := strings.Cut("\n"+membership, "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	if !strings.Contains(path, "/user@"+strconv.Itoa(uid)+".service/") {
		return ""
	}
	own := filepath.Join(root, path)
	for _, name := range []string{"memory.max", "memory.high", "memory.swap.max", "cpu.max", "cpuset.cpus", "io.max"} {
		if limit := readKernelFile(filepath.Join(own, name)); limit != "" && !strings.HasPrefix(limit, "max") {
			return "" // moving the command would lift this limit
		}
	}
	parent := filepath.Dir(own)
	if !slices.Contains(strings.Fields(readKernelFile(filepath.Join(parent, "cgroup.subtree_control"))), "memory") ||
		unix.Access(filepath.Join(parent, "cgroup.procs"), unix.W_OK) != nil {
		return ""
	}
	return parent
}

// newCgroup moves init into a new cgroup with a limit on memory.
func newCgroup(parent string, init int, memory int64) (cgroup, error) {
	removeStaleCgroups(parent)
	dir := filepath.Join(parent, cgroupPrefix+strconv.Itoa(init))
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	err := os.WriteFile(filepath.Join(dir, "memory.max"), strconv.AppendInt(nil, memory, 10), 0o644)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(init)), 0o644)
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return cgroup(dir), nil
}

// removeStaleCgroups cleans up after killed supervisors. The kernel refuses to remove a cgroup in use.
func removeStaleCgroups(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		number, ours := strings.CutPrefix(e.Name(), cgroupPrefix)
		if init, err := strconv.Atoi(number); ours && err == nil && init > 0 && unix.Kill(init, 0) == unix.ESRCH {
			_ = unix.Rmdir(filepath.Join(parent, e.Name()))
		}
	}
}

// close returns how many processes the kernel killed for memory.
func (c cgroup) close() (killed int) {
	if c == "" {
		return 0
	}
	defer unix.Rmdir(string(c)) // if this fails, the next run removes it
	return int(numberAfter(readKernelFile(filepath.Join(string(c), "memory.events")), "oom_kill "))
}
