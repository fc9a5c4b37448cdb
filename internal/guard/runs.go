package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/safefile"
)

// A run that is going on has a folder among Cordon's own files, with its description, its own
// entries and a socket. A message on the socket grants nothing: it has the run read the policy
// files now, and say what it cannot follow.
const (
	runNote   = "run.json"
	runSocket = "socket"
	// longestChange bounds the wait for a run, which may be suspended.
	longestChange = 20 * time.Second
)

// Run describes a "cordon run" that is going on.
type Run struct {
	ID, Workspace, Program string
	// Unattended is the name of its profile, if that is an unattended one.
	Unattended string
}

// A Change names entries that were just added or taken back.
type Change struct {
	Grants  []grant.Grant
	Revoked bool
}

// A Shortfall is a change that a run which is going on does not follow.
type Shortfall struct {
	Run   Run
	Grant grant.Grant
	Why   string
}

func (s Shortfall) String() string {
	return fmt.Sprintf("%v: unchanged in %s (%s in %s): %s", s.Grant, s.Run.ID, s.Run.Program, s.Run.Workspace, s.Why)
}

// Join lists a run as going on, until leave is called. For each change of the entries, follow must bring
// the run in line with the policy files, and return for each of the change's grants why it cannot, or "".
func (s Grants) Join(run Run, follow func(Change) []string) (leave func() error, _ error) {
	unlock, err := s.Dirs.Lock() // against a sweep between the folder and its socket
	if err != nil {
		return nil, err
	}
	defer unlock()
	entries, _ := os.ReadDir(s.Dirs.RunsDir())
	for _, entry := range entries {
		if s.hasEnded(entry.Name()) { // it was killed
			os.RemoveAll(s.runDir(entry.Name()))
		}
	}
	dir := s.runDir(run.ID)
	note, _ := json.Marshal(run) // strings cannot fail
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, runNote), note, 0o600)); err != nil {
		return nil, err
	}
	listener, err := atRunSocket(dir, net.ListenUnix)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listening for grants in %s: %w", dir, err), os.RemoveAll(dir))
	}
	listener.SetUnlinkOnClose(false) // its name has gone with the descriptor
	done := make(chan struct{})
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); !errors.Is(err, net.ErrClosed); conn, err = listener.Accept() {
			if err != nil {
				time.Sleep(10 * time.Millisecond) // out of descriptors, until some connection ends
				continue
			}
			var change Change
			conn.SetDeadline(time.Now().Add(longestChange))
			if json.NewDecoder(io.LimitReader(conn, 1<<20)).Decode(&change) == nil {
				_ = json.NewEncoder(conn).Encode(follow(change)) // whoever asked reports its absence
			}
			conn.Close()
		}
	}()
	return func() error {
		listener.Close()
		<-done
		return os.RemoveAll(dir)
	}, nil
}

// Runs returns those that are going on within an extent.
func (s Grants) Runs(within grant.Extent) (runs []Run) {
	entries, _ := os.ReadDir(s.Dirs.RunsDir())
	for _, entry := range entries {
		var run Run
		switch note, err := safefile.Read(filepath.Join(s.runDir(entry.Name()), runNote), 1<<16); {
		case err != nil, json.Unmarshal(note, &run) != nil:
		case within.Scope == grant.Run && run.ID != within.Run:
		case within.Scope == grant.Workspace && run.Workspace != safefile.Resolve(within.Workspace):
		case !s.hasEnded(run.ID):
			runs = append(runs, run)
		}
	}
	return runs
}

func (s Grants) runDir(id string) string { return filepath.Join(s.Dirs.RunsDir(), id) }

func (s Grants) dialRun(id string) (*net.UnixConn, error) {
	return atRunSocket(s.runDir(id), func(network string, at *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix(network, nil, at) })
}

func (s Grants) hasEnded(id string) bool {
	conn, err := s.dialRun(id)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, os.ErrNotExist)
}

// atRunSocket names the socket by its folder's descriptor, since the path may be too long for an
// address. Runs exist only on Linux.
func atRunSocket[T any](dir string, use func(string, *net.UnixAddr) (*T, error)) (*T, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return use("unix", &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), runSocket)})
}

// tell has runs follow a change, and returns what they could not.
func (s Grants) tell(ctx context.Context, runs []Run, change Change) (shortfalls []Shortfall) {
	for _, run := range runs {
		whys, err := s.ask(ctx, run.ID, change)
		for i, g := range change.Grants {
			switch {
			case err != nil && !s.hasEnded(run.ID):
				shortfalls = append(shortfalls, Shortfall{run, g, fmt.Sprintf("it does not answer, and may be suspended (%v)", err)})
			case i < len(whys) && whys[i] != "":
				shortfalls = append(shortfalls, Shortfall{run, g, whys[i]})
			}
		}
	}
	return shortfalls
}

func (s Grants) ask(ctx context.Context, id string, change Change) (whys []string, _ error) {
	conn, err := s.dialRun(id)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(longestChange))
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := json.NewEncoder(conn).Encode(change); err != nil {
		return nil, err
	}
	err = json.NewDecoder(conn).Decode(&whys)
	return whys, err
}
