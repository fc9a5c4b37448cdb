//go:build e2e && unix

// Package pgtest runs a private PostgreSQL for tests, on loopback and in a temp folder.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is one PostgreSQL cluster. Its settings are the defaults, so commits are durable.
type Server struct {
	// Password is in each URL.
	Password string

	programs, dir, port string
	owner               *syscall.Credential // PostgreSQL refuses to run as root
	process             *exec.Cmd
}

// New makes a cluster and starts it. The caller must Close it.
func New() (_ *Server, err error) {
	s := &Server{Password: rand.Text()}
	if s.programs, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pg"); err != nil {
		return nil, err
	}
	if err := s.create(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// findPrograms also looks where Debian keeps them, which is on nobody's PATH.
func findPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		return "", errors.New(`PostgreSQL's initdb is not on PATH; "make e2e" installs it`)
	}
	return filepath.Dir(found[len(found)-1]), nil
}

func (s *Server) create() error {
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		if err != nil {
			return err
		}
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(s.dir, uid, gid); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.Password), 0o644); err != nil {
		return err
	}
	initdb := s.command("initdb", "-D", "data", "-U", "cordon", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	_, s.port, _ = net.SplitHostPort(l.Addr().String())
	l.Close()
	return s.Start()
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Start starts a cluster that has crashed, and waits until it answers.
func (s *Server) Start() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process := s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-N", "300")
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	s.process = process
	for start := time.Now(); time.Since(start) < 2*time.Minute; time.Sleep(50 * time.Millisecond) {
		if err = s.exec("SELECT 1"); err == nil {
			return nil
		}
	}
	text, _ := os.ReadFile(log.Name())
	return fmt.Errorf("PostgreSQL does not answer: %w\n%s", err, text)
}

// Crash ends the cluster at once, so that it has to recover when it starts.
func (s *Server) Crash() {
	if s.process != nil {
		s.process.Process.Signal(syscall.SIGQUIT)
		s.process.Wait()
		s.process = nil
	}
}

// Close ends the cluster and removes its files.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// NewDatabase returns the URL of an empty database.
func (s *Server) NewDatabase() (string, error) {
	name := "test_" + strings.ToLower(rand.Text())
	return s.url(name), s.exec("CREATE DATABASE " + name)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://cordon:%s@127.0.0.1:%s/%s?sslmode=disable", s.Password, s.port, database)
}

func (s *Server) exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
