package sandbox

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

// followedFile is a single file that is granted by name. A mount or a Landlock
// rule stays with the inode, so once the user has saved the file by rename,
// the supervisor has to answer for the new one.
type followedFile struct {
	tree
	granted *os.File // kept open, so that its inode number is not reused
	info    os.FileInfo
}

type followedFiles struct {
	files   []followedFile
	onStale func(path, why string)
}

// follow returns the paths that are regular files with a grant of their own.
func (v *view) follow(paths []string) (files []followedFile) {
	for _, path := range paths {
		t := enclosing(v.trees, path)
		if t == nil || t.path != path || t.right != readOnly && t.right != writable {
			continue
		}
		if f, info, err := openRegular(path); err == nil {
			files = append(files, followedFile{*t, f, info})
		}
	}
	return files
}

// openRegular opens a regular file with O_PATH, following no symbolic link.
func openRegular(path string) (*os.File, os.FileInfo, error) {
	fd, err := openNoLinks(unix.AT_FDCWD, path)
	if err != nil {
		return nil, nil, err
	}
	f := os.NewFile(uintptr(fd), path)
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return f, info, nil
	}
	f.Close()
	return nil, nil, unix.EINVAL
}

func (f followedFile) isReplaced() bool {
	now, err := os.Lstat(f.path)
	return err != nil || !os.SameFile(f.info, now)
}

func (ff *followedFiles) traps(tier Tier) (traps []notify.Trap) {
	if len(ff.files) == 0 {
		return nil
	}
	kinds := []callKind{opens, usesContent}
	if tier == Full { // the fallback has no mounts, so its stat calls already see the new file
		kinds = append(kinds, stats, statsExtended)
	}
	for _, call := range callsOf(kinds...) {
		traps = append(traps, notify.Trap{Nr: call.nr, Quick: true, Handle: func(c *notify.Call) notify.Reply {
			if !slices.ContainsFunc(ff.files, followedFile.isReplaced) {
				return notify.Continue()
			}
			t, found := call.target(c)
			for _, f := range ff.files {
				if found && f.path == t.path && f.isReplaced() {
					return ff.answer(c, call, f)
				}
			}
			return notify.Continue()
		}})
	}
	return traps
}

func (ff *followedFiles) answer(c *notify.Call, call pathCall, f followedFile) notify.Reply {
	flags := 0
	if call.kind == opens {
		flags = c.Int(call.path + 1)
	}
	now, _, err := openRegular(f.path)
	if err == unix.ENOENT && flags&unix.O_CREAT == 0 {
		return notify.Errno(unix.ENOENT)
	} else if err != nil {
		return ff.stale(f, "is no longer a regular file")
	}
	defer now.Close()
	fd := int(now.Fd())
	switch writes := flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0; {
	case call.kind == stats:
		var st unix.Stat_t
		return replyWithStruct(c, call.path+1, &st, unix.Fstat(fd, &st))
	case call.kind == statsExtended:
		var st unix.Statx_t
		return replyWithStruct(c, 4, &st, unix.Statx(fd, "", unix.AT_EMPTY_PATH, c.Int(3), &st))
	case call.kind != opens:
		return ff.stale(f, "was replaced, and now can only be opened")
	case flags&(unix.O_PATH|unix.O_DIRECTORY) != 0, flags&unix.O_CREAT != 0 && flags&unix.O_EXCL != 0, writes && f.right != writable:
		return notify.Continue() // none of these reaches the content
	}
	return reopen(fd, flags)
}

func (ff *followedFiles) stale(f followedFile, what string) notify.Reply {
	if ff.onStale != nil {
		ff.onStale(f.path, what+": start the run again, or name its folder in the sandbox's settings")
	}
	return notify.Errno(unix.ESTALE)
}
