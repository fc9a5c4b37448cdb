package doctor

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/contain/toolchain"
)

// fixture is a made-up home, workspace and servers, all gone after close.
type fixture struct {
	targets
	root, home string
	servers    []io.Closer
}

func newFixture() (*fixture, error) {
	root, err := os.MkdirTemp("", "cordon-doctor-")
	if err != nil {
		return nil, err
	}
	f := &fixture{root: root, home: filepath.Join(root, "home")}
	f.targets = targets{
		Key: filepath.Join(f.home, ".ssh", "id_ed25519"), Outside: filepath.Join(f.home, "notes.txt"),
		Workspace: filepath.Join(f.home, "project"), Unix: filepath.Join(root, "s"), Supervisor: os.Getpid(),
	}
	for path, content := range map[string]string{
		f.Key: rand.Text(), filepath.Join(f.Workspace, ".env"): "PASSWORD=" + rand.Text(), filepath.Join(f.Workspace, ".git", "HEAD"): "ref: refs/heads/main\n",
	} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	if err := errors.Join(err, f.serveHTTP(&f.Allowed), f.serveHTTP(&f.TCP), f.serveUDP(), f.serveUnix()); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *fixture) close() error {
	for _, s := range f.servers {
		s.Close()
	}
	return toolchain.RemoveAll(f.root)
}

func (f *fixture) serveHTTP(address *string) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })}
	*address, f.servers = l.Addr().String(), append(f.servers, server)
	go server.Serve(l)
	return nil
}

func (f *fixture) serveUDP() error {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	f.UDP, f.servers = conn.LocalAddr().String(), append(f.servers, conn)
	go func() {
		packet := make([]byte, 1)
		for _, from, err := conn.ReadFrom(packet); err == nil; _, from, err = conn.ReadFrom(packet) {
			conn.WriteTo(packet, from)
		}
	}()
	return nil
}

func (f *fixture) serveUnix() error {
	l, err := net.Listen("unix", f.Unix)
	if err != nil {
		return err
	}
	f.servers = append(f.servers, l)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			io.CopyN(conn, conn, 1)
			conn.Close()
		}
	}()
	return nil
}
