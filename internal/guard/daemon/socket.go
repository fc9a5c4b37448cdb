package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

// maxSocketPath is below the kernels' limits: 104 bytes on macOS, 108 elsewhere.
const maxSocketPath = 100

// Listen opens a private socket at path, which may be of any length. It replaces
// what is there, so the caller must know that no server uses it, and should keep
// it in a private folder. Closing the listener leaves the file.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	short, release, err := shorten(path)
	if err != nil {
		return nil, err
	}
	defer release()
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func dial(ctx context.Context, path string) (net.Conn, error) {
	short, release, err := shorten(path)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(net.Dialer).DialContext(ctx, "unix", short)
}

// shorten returns a name for path that fits a socket address until release is
// called. The socket itself stays in its private folder.
func shorten(path string) (short string, release func(), err error) {
	switch {
	case len(path) <= maxSocketPath:
		return path, func() {}, nil
	case runtime.GOOS == "linux":
		return throughDescriptor(path)
	}
	return throughLink(path)
}

func throughDescriptor(path string) (short string, release func(), err error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)), func() { dir.Close() }, nil
}

func throughLink(path string) (short string, release func(), err error) {
	base := "/tmp" // TMPDIR is often long itself
	if runtime.GOOS == "windows" {
		base = ""
	}
	temp, err := os.MkdirTemp(base, "cordon")
	if err != nil {
		return "", nil, err
	}
	link := filepath.Join(temp, "d")
	release = func() {
		os.Remove(link)
		os.Remove(temp)
	}
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		release()
		return "", nil, fmt.Errorf("%s is too long for a socket: %w", path, err)
	}
	return filepath.Join(link, filepath.Base(path)), release, nil
}

// peer is the process at the other end of a connection. pid is 0 if unknown.
type peer struct{ uid, pid int }

// checkPeer fails unless the other end of conn belongs to this user. Where the
// system does not say, the modes of the socket and its folder have to do.
func checkPeer(conn net.Conn) (p peer, err error) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return peer{}, errors.New("not a Unix socket")
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	var peerErr error
	if err := errors.Join(raw.Control(func(fd uintptr) { p, peerErr = peerOf(fd) }), peerErr); err != nil {
		return peer{}, err
	}
	if p.uid != os.Geteuid() {
		return peer{}, fmt.Errorf("the other end of the socket belongs to user %d", p.uid)
	}
	return p, nil
}
