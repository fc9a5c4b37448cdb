package history

import (
	"time"

	"golang.org/x/sys/unix"
)

func statOf(path string) fileStat {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME|unix.STATX_CTIME, &st) != nil {
		return fileStat{}
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return time.Unix(t.Sec, int64(t.Nsec)).UnixNano() }
	s := fileStat{inode: st.Ino, changed: nanoseconds(st.Ctime)}
	if st.Mask&unix.STATX_BTIME != 0 {
		s.born = nanoseconds(st.Btime)
	}
	return s
}
