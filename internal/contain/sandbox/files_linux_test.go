package sandbox

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/contain/sandbox/network"
	"github.com/cordon/cordon/internal/contain/sandbox/notify"
)

func TestOutsideFilesAreOutOfReach(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		b.write("outside/secret", "private")
		b.must(os.Symlink(b.outside, b.Workspace+"/link"))
		b.blocked(
			`cat $OUTSIDE/secret`,
			`ls $OUTSIDE`,
			`cat link/secret`,
			`cat ../outside/secret`,
			`cat /proc/self/root$OUTSIDE/secret`,
			`cat /proc/$PPID/root$OUTSIDE/secret`,
			`ln $OUTSIDE/secret $HOME/hard`,
			`touch $OUTSIDE/new`,
			`mkdir link/folder`,
			`echo x | tee -a link/secret`,
			`chmod 600 $OUTSIDE/secret`,
			`touch -c -d 2001-01-01 $OUTSIDE/secret && test -e $OUTSIDE/secret`,
			`$SELF probe truncate $OUTSIDE/secret`,
			`rm $OUTSIDE/secret`,
		)
	})
}

func TestReadOnlyTrees(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		b.write("real/tool/data", "shown")
		b.must(os.Symlink("real", b.base+"/alias"))
		b.ReadOnly = []string{b.base + "/alias/tool", b.base + "/missing"}
		b.Hidden = []string{b.write("real/tool/token", "x"), filepath.Dir(b.write("real/tool/keys/one", "x"))}
		b.prints(`cat ../alias/tool/data`, "shown")
		b.blocked(
			`cat ../alias/tool/token`,
			`cat ../real/tool/keys/one`,
			`touch ../real/tool/new`,
			`chmod 666 ../real/tool/data`,
			`$SELF probe open-truncating ../real/tool/data`,
		)
	})
}

func TestLinkLeftByAnEarlierRunGrantsNothing(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.write("outside/secret", "private")
		b.works(`ln -s $OUTSIDE $HOME/tools`)
		b.ReadOnly = []string{b.Home + "/tools"}
		b.blocked(`cat $HOME/tools/secret`)
	})
}

func TestGrantInsideHiddenFolder(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.write("share/state/key", "x")
		b.Home = b.mkdir("share/state/home")
		b.ReadOnly, b.Hidden = []string{b.base + "/share"}, []string{b.base + "/share/state"}
		b.prints(`echo mine > $HOME/f; cat $HOME/f`, "mine")
		b.blocked(`cat ../share/state/key`)
	})
}

func TestHiddenWorkspaceFile(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.Hidden = []string{b.write("work/.env", "x")}
		if b.Tier == Full {
			b.blocked(`cat .env`)
		} else {
			b.prints(`cat .env`, "x")
		}
	})
}

// Under /tmp, the right to write in the sandbox's own /tmp must not reach the workspace.
func TestWorkspaceIsWrittenOnlyThroughTheBroker(t *testing.T) {
	for _, parent := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		t.Run(parent[1:], func(t *testing.T) {
			eachTier(t, func(t *testing.T, b *box) {
				base, err := os.MkdirTemp(parent, "cordon-test-")
				if err != nil {
					lacking(t, err)
				}
				defer os.RemoveAll(base)
				b = newBoxIn(t, b.Tier, base)
				b.prints(`test -w .; mkdir d; echo a > d/f; test -w d/f; chmod +x d/f; touch d/f; mv d/f g; cat g; rm -r d g; pwd -P`, "a\n"+b.Workspace)
				b.prints(`echo b > $TMPDIR/f; mv $TMPDIR/f f; mv f $HOME/f; cat $HOME/f`, "b")
				b.blocked(`echo {} | tee .mcp.json`, `mv `+base+` `+base+`.moved && mv `+base+`.moved `+base)

				spec, err := b.spec("sh", "-c", "echo x > $TMPDIR/direct; echo x > unbrokered")
				b.must(err)
				p, err := startWithoutFileTraps(spec)
				b.must(err)
				_, err = p.Wait()
				b.must(err)
				b.awaitFile(b.Temp + "/direct")
				if _, err := os.Stat(b.Workspace + "/unbrokered"); err == nil {
					t.Error("a call that the broker passed on wrote in the workspace")
				}
			})
		})
	}
}

// startWithoutFileTraps is what a race that fools the broker every time would give.
func startWithoutFileTraps(spec Spec) (*Process, error) {
	return start(&spec, workspace{roots: spec.Files.Roots()})
}

func TestWorkspaceInWritableTreeIsRefused(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		spec, err := b.spec("true")
		b.must(err)
		spec.Writable = []string{b.base}
		if _, err := Start(spec); err == nil || !strings.Contains(err.Error(), "cannot be protected") {
			t.Errorf("got %v", err)
		}
	})
}

func TestFullTierRoot(t *testing.T) {
	b := newBox(t, Full)
	b.prints(`echo x > /tmp/f; cat $TMPDIR/f`, "x")
	b.prints(`ls /dev | tr '\n' ' '`, "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero")
	b.prints(`find /run -type s; cd /proc; set -- [0-9]*; echo $#`, "2")
	b.prints(`cat /sys/devices/system/cpu/online > /dev/null; touch /new 2> /dev/null || echo sealed`, "sealed")
	b.blocked(`stat $OUTSIDE`)
}

func TestOverlayKeepsTheLowerFolderClean(t *testing.T) {
	b := newBox(t, Full)
	warm := b.write("cache/warm", "old")
	b.Overlays = []Overlay{
		{Lower: b.base + "/cache", Upper: b.mkdir("upper"), Work: b.mkdir("scratch"), Target: b.Home + "/.cache/tool"},
		{Lower: b.base + "/missing", Upper: b.mkdir("upper2"), Work: b.mkdir("scratch2"), Target: b.Home + "/other"},
	}
	t.Cleanup(func() { _ = os.Chmod(b.base+"/scratch/work", 0o700) })
	if b.works(`ls $HOME/.cache/tool || true`) != "warm" {
		lacking(t, "this file system takes no overlay")
	}
	b.prints(`cd $HOME/.cache/tool; echo er >> warm; mkdir d; chmod 700 d; cat warm`, "older")
	if data, _ := os.ReadFile(warm); string(data) != "old" {
		t.Errorf("the lower file now holds %q", data)
	}
}

func TestRootIsContained(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root could reach these")
	}
	eachTier(t, func(t *testing.T, b *box) {
		b.AddOns = b.mkdir("system")
		b.must(os.Chmod(b.write("system/app/settings", "open"), 0o644))
		b.must(os.Chmod(b.write("system/app/key", "private"), 0o600))
		b.must(os.Chmod(b.AddOns+"/app", 0o755))
		b.prints(`cat ../system/app/settings`, "open")
		b.blocked(`cat ../system/app/key`, `chmod 644 ../system/app/key`, `mknod $HOME/null c 1 3`, `chown 12345 $HOME && chown 0 $HOME`)
	})
}

func TestPrivateFilesAreFound(t *testing.T) {
	b := &box{t: t, base: t.TempDir()}
	b.must(os.Chmod(b.write("open/public", ""), 0o644))
	b.must(os.Chmod(b.base+"/open", 0o755))
	b.must(os.Chmod(b.write("open/key", ""), 0o640))
	b.must(os.Chmod(b.mkdir("closed"), 0o700))
	got := appendPrivate(nil, b.base, 2)
	if slices.Sort(got); !slices.Equal(got, []string{b.base + "/closed", b.base + "/open/key"}) {
		t.Errorf("got %q", got)
	}
}

func TestHostSockets(t *testing.T) {
	eachKernel(t, func(t *testing.T, b *box) {
		for _, path := range []string{b.outside + "/hook", b.outside + "/other", b.Workspace + "/s", "@" + b.base} {
			l, err := net.Listen("unix", path)
			b.must(err)
			defer l.Close()
		}
		for _, path := range []string{b.Workspace + "/d", "@" + b.base} {
			l, err := net.ListenPacket("unixgram", path)
			b.must(err)
			defer l.Close()
		}
		b.Sockets = []string{b.outside + "/hook"}
		for _, b.OpenNetwork = range []bool{false, true} {
			b.works(`$SELF probe connect $OUTSIDE/hook`)
			b.blocked(`$SELF probe connect $OUTSIDE/other`, `$SELF probe connect s`, `$SELF probe connect @`+b.base,
				`$SELF probe datagram d`, `$SELF probe datagram @`+b.base)
		}
	})
}

// The connect trap comes first in a sandbox, so this confines a thread with Landlock alone.
func TestLandlockAlsoRefusesTCP(t *testing.T) {
	abi, err := probeLandlock()
	if err != nil || abi < abiTCP {
		t.Skip("this kernel's Landlock does not cover TCP")
	}
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	for mode, want := range map[network.Mode]error{network.Open: nil, network.Shared: unix.EACCES, network.Isolated: unix.EACCES} {
		err := notify.Unprivileged(func() error {
			rules, err := newRuleset(abi, mode, nil)
			if err != nil {
				return err
			}
			if err := errors.Join(dropPrivileges(), rules.enforce()); err != nil {
				return err
			}
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			defer unix.Close(fd)
			return unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: l.Addr().(*net.TCPAddr).Port})
		})
		if err != want {
			t.Errorf("mode %d: got %v, want %v", mode, err, want)
		}
	}
}

func TestSharedMemory(t *testing.T) {
	needTool(t, "python3")
	eachKernel(t, func(t *testing.T, b *box) {
		theirs, err := os.CreateTemp("/dev/shm", "cordon-test-")
		b.must(err)
		defer os.Remove(theirs.Name())
		theirs.Close()
		b.blocked(`cat ` + theirs.Name())
		b.write("work/pool.py", `
import multiprocessing as mp
from multiprocessing.shared_memory import SharedMemory
def fill(name):
    memory = SharedMemory(name)
    memory.buf[0] = 7
if __name__ == "__main__":
    for method in "fork", "spawn":
        memory = SharedMemory(create=True, size=8)
        with mp.get_context(method).Pool(2) as pool:
            pool.apply(fill, [memory.name])
            print(sum(pool.map(abs, [-1, -2])), memory.buf[0])
        memory.unlink()
`)
		b.prints(`python3 pool.py`, "3 7\n3 7")
	})
}

func TestStreamsCanBeOpenedByName(t *testing.T) {
	eachTier(t, func(t *testing.T, b *box) {
		b.prints(`echo a > /dev/stdout; echo b > /dev/stderr; bash -c 'cat <(echo c)'`, "a\nb\nc")
		in, out := b.write("outside/in", "text"), b.outside+"/out"
		script := `"$@" sh -c 'cat /dev/stdin > /dev/stdout; echo x > /dev/stdin' < ` + in + ` > ` + out
		_ = b.control(append([]string{"sh", "-c", script, "sh"}, b.supervisor()...)...).Run() // the last write fails
		for _, path := range []string{in, out} {
			if data, _ := os.ReadFile(path); string(data) != "text" {
				t.Errorf("%s holds %q", path, data)
			}
		}
	})
}
