package gitssh

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/contain/git/gitremote"
)

// The helper is a link, FOLDER/cordon, and finds the offer and the socket by that path.
const folderName, offerName, socketName = "git-ssh", "offer.json", "socket"

// HelperPath is what git must take for ssh. shelf is a per-run folder that the sandbox can only read.
func HelperPath(shelf string) string { return filepath.Join(shelf, folderName, "cordon") }

// Socket is where the broker must listen.
func Socket(shelf string) string { return filepath.Join(shelf, folderName, socketName) }

// IsHelper reports whether a program that was run by this name is the helper.
func IsHelper(name string) bool { return filepath.Base(filepath.Dir(name)) == folderName }

// Offer is what the sandbox may know of a broker.
type Offer struct {
	Remotes []string
	// Otherwise is the shell command for any other repository. It runs inside.
	Otherwise string
}

// Install puts the offer and the helper on the shelf. self is a program that calls Helper if IsHelper.
func (o Offer) Install(shelf, self string) error {
	text, err := json.Marshal(o)
	folder := filepath.Join(shelf, folderName)
	return cmp.Or(err, os.Mkdir(folder, 0o700), os.Symlink(self, HelperPath(shelf)), os.WriteFile(filepath.Join(folder, offerName), text, 0o600))
}

// Helper acts as ssh for git and git-lfs in the sandbox, and returns the exit status.
func Helper(args []string) int {
	status, err := help(filepath.Dir(args[0]), args[1:])
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode() & failed
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "cordon:", printable.Line(err.Error()))
		return failed
	}
	return status
}

func help(folder string, args []string) (status int, _ error) {
	var offer Offer
	text, err := os.ReadFile(filepath.Join(folder, offerName))
	if err := cmp.Or(err, json.Unmarshal(text, &offer)); err != nil {
		return 0, err
	}
	req := parseArgs(args)
	asked, ok := gitremote.Parse(req.Remote)
	if !ok || !slices.ContainsFunc(offer.Remotes, func(raw string) bool { u, _ := gitremote.Parse(raw); return u.Same(asked) }) {
		cmd := exec.Command("/bin/sh", append([]string{"-c", offer.Otherwise + ` "$@"`, "ssh"}, args...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err = cmd.Run(); cmd.ProcessState.ExitCode() == failed {
			fmt.Fprintln(os.Stderr, "cordon: your SSH key serves only", strings.Join(offer.Remotes, " and "))
		}
		return 0, err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)}) // the full path may be too long
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(req); err != nil {
		return 0, err
	}
	go func() { io.Copy(conn, os.Stdin); conn.CloseWrite() }()
	return readFrames(conn, os.Stdout, os.Stderr)
}

// parseArgs reads [OPTION...] [-p PORT] [USER@]HOST "SERVICE PATH [OPERATION]", and ignores the other options.
func parseArgs(args []string) (req request) {
	if len(args) < 2 {
		return req
	}
	server, words := args[len(args)-2], strings.Fields(args[len(args)-1])
	if len(words) < 2 {
		return req
	}
	if i := slices.Index(args[:len(args)-2], "-p"); i >= 0 {
		server += ":" + args[i+1]
	}
	return request{
		Remote:  "ssh://" + server + "/" + strings.TrimPrefix(strings.Trim(words[1], "'"), "/"),
		Service: words[0], Operation: strings.Join(words[2:], " "), Version2: os.Getenv("GIT_PROTOCOL") == "version=2",
	}
}
