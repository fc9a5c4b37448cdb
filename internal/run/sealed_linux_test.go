package run_test

import (
	"strings"
	"testing"
)

// The workspace of these tests lies under /tmp, so the full tier mounts it read-only.
func TestWorkspaceDoesNotLookReadOnly(t *testing.T) {
	const probe = `python3 -c '
import errno, os
def show(name, call):
    try: print(name, call())
    except OSError as e: print(name, errno.errorcode[e.errno])
open("gone", "w").close()
gone = os.open("gone", os.O_RDONLY)
os.remove("gone")
for at in ".", "README.md", "sub/..", "link", "missing", os.getcwd(), os.open(".", 0), os.open("README.md", 0), gone:
    show("statvfs", lambda: (os.statvfs(at).f_flag & os.ST_RDONLY, os.statvfs(at).f_blocks, os.statvfs(at).f_fsid))
for name in ".", "README.md", "locked", "link", "dangling", "missing", "README.md/":
    for follow in True, False:
        show("access " + name, lambda: os.access(name, os.W_OK, follow_symlinks=follow))
for name in ".", "sub/..", "sub/", "missing/x", "README.md/x", "README.md/", "dangling/", os.getcwd():
    show("mkdir " + name, lambda: os.mkdir(name))
    show("create " + name, lambda: os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL))
    show("symlink " + name, lambda: os.symlink("x", name))
for name in "missing", "missing/x", "README.md/x", "dangling/x", "x" * 300:
    for call in os.rmdir, os.unlink, os.utime, lambda n: os.rename(n, "b"), lambda n: os.link(n, "b"), lambda n: os.chmod(n, 0), lambda n: os.truncate(n, 0), lambda n: os.open(n, os.O_WRONLY):
        show("change " + name, lambda: call(name))
'`
	everywhere(t, func(m *machine) {
		m.needs("python3")
		m.must(m.outside("mkdir sub; touch sub/a locked; test $(id -u) = 0 || chmod 444 locked; ln -s README.md link; ln -s nowhere dangling"))
		want, got := strings.Split(m.must(m.outside(probe)).stdout, "\n"), strings.Split(m.must(m.inside(probe)).stdout, "\n")
		for i := range want {
			if got[i] != want[i] {
				m.Errorf("line %d: inside %q, outside %q", i, got[i], want[i])
			}
		}
		if m.tier == "full" {
			m.must(m.inside(`python3 -c 'import os; assert os.statvfs("/usr").f_flag & os.ST_RDONLY'`))
		}
	})
}
