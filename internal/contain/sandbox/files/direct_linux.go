package files

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// isDirect reports whether the file at s can be reached from a Direct tree.
func (b *Broker) isDirect(s *resolvedPath) bool {
	if t, ok := treeOf(b.direct, s.path); ok && t.holds(s.path[len(t.path):], &s.stat) {
		return true
	}
	// The full tier shows the temp folder at /tmp too.
	rest, ok := strings.CutPrefix(s.path, "/tmp")
	return ok && slices.ContainsFunc(b.direct, func(t tree) bool { return t.holds(rest, &s.stat) })
}

// holds reports whether want is at rest, which is empty or starts with a slash.
func (t tree) holds(rest string, want *unix.Stat_t) bool {
	fd := t.fd
	if rest != "" {
		var err error
		if fd, err = openPath(t.fd, "."+rest, unix.O_NOFOLLOW, unix.RESOLVE_BENEATH); err != nil {
			return false
		}
		defer unix.Close(fd)
	}
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && sameInode(&st, want)
}

// onPrivateMount reports whether fd is on a file system that the sandbox made
// for itself and that the host does not have, such as its /dev/shm or a cache's overlay.
func (v *view) onPrivateMount(c *notify.Call, fd int) bool {
	var st unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st) != nil || st.Mask&unix.STATX_MNT_ID == 0 {
		return false
	}
	if private, ok := v.private[st.Mnt_id]; ok {
		return private
	}
	inside, errInside := os.ReadFile(c.Proc("mountinfo"))
	host, errHost := os.ReadFile("/proc/self/mountinfo")
	if errInside != nil || errHost != nil || !c.Valid() {
		return false
	}
	if v.private == nil {
		v.private = map[uint64]bool{}
	}
	v.private[st.Mnt_id] = isPrivateMount(strconv.FormatUint(st.Mnt_id, 10), string(inside), string(host))
	return v.private[st.Mnt_id]
}

func isPrivateMount(id, inside, host string) bool {
	const device = 2 // the field of a mountinfo line
	for line := range strings.Lines(inside) {
		fields := strings.Fields(line)
		if end := slices.Index(fields, "-"); end > device && end+1 < len(fields) && fields[0] == id {
			return slices.Contains([]string{"tmpfs", "overlay", "devpts"}, fields[end+1]) && !strings.Contains(host, " "+fields[device]+" ")
		}
	}
	return false
}
