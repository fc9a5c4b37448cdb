package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/base/secretfile"
)

// optDir is a variable so that tests can supply a system folder of their own.
var optDir = "/opt"

// SystemPaths lists what every sandbox may read, where it exists. The host's
// secrets under these paths are left out.
func SystemPaths() []string {
	return []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", optDir,
		"/nix/store", "/gnu/store", "/run/current-system/sw", "/var/lib/ca-certificates",
		// Often links that lead out of /etc.
		"/etc/resolv.conf", "/etc/hosts", "/etc/localtime",
		// Runtimes size their thread pools and heaps by these.
		"/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm",
	}
}

func devices() []string {
	return []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
}

// hostSecrets lists what a sandbox of this user's could read under the system
// paths but should not.
func hostSecrets() []string {
	known, _ := filepath.Glob("/etc/ssh/ssh_host_*_key") // the pattern is valid
	known = slices.Concat(known, secretfile.OfSystem, secretfile.BesideSettingsOfSystem)
	var secrets []string
	for _, path := range known {
		if unix.Access(path, unix.R_OK) == nil || unix.Access(path, unix.X_OK) == nil {
			secrets = append(secrets, path)
		}
	}
	if os.Geteuid() == 0 {
		// Root needs no capability to read what it owns. The depths bound the cost at start.
		secrets = appendPrivate(secrets, "/etc", 8)
		secrets = appendPrivate(secrets, "/usr/local/etc", 8)
		secrets = appendPrivate(secrets, optDir, 2)
	}
	return secrets
}

// appendPrivate adds what other users may not read, down to depth levels below dir.
func appendPrivate(found []string, dir string, depth int) []string {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return found
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	entries, _ := f.ReadDir(-1)
	for _, e := range entries {
		var st unix.Stat_t
		if e.Type() == fs.ModeSymlink || unix.Fstatat(fd, e.Name(), &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		if st.Mode&unix.S_IROTH == 0 {
			found = append(found, dir+"/"+e.Name())
		} else if e.IsDir() && depth > 1 {
			found = appendPrivate(found, dir+"/"+e.Name(), depth-1)
		}
	}
	return found
}

// procSecrets are the files in a new /proc that reveal something about the host, and that this user
// could read without a capability.
func procSecrets() []string {
	if os.Geteuid() != 0 {
		return []string{"/proc/keys"}
	}
	return []string{"/proc/keys", "/proc/kpagecgroup", "/proc/kpagecount", "/proc/kpageflags",
		"/proc/pagetypeinfo", "/proc/slabinfo", "/proc/timer_list", "/proc/vmallocinfo", "/proc/tty/driver"}
}
