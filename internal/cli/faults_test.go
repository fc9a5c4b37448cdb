//go:build unix

package cli

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// limit sets a shell's ulimit for each later run of the program, and so for a daemon that one starts.
func (m *machine) limit(ulimit string) {
	m.wrapper = []string{"/bin/sh", "-c", ulimit + ` && exec "$@"`, "sh"}
}

func (m *machine) storeFile() string { return clientFor(m.cordonHome).Dirs.StoreFile() }

func (m *machine) undecided(answer, cause string) {
	m.Helper()
	if !strings.Contains(answer, `"deny"`) || !strings.Contains(answer, "could not decide") || !strings.Contains(answer, cause) {
		m.Errorf("want an undecided call and %q, got %q", cause, answer)
	}
}

// A limit on the size of files fails writes as a full disk does.
func testFullDisk(m *machine) {
	m.passes("0")
	m.run(nil, "daemon", "stop")

	m.limit("ulimit -f 0")
	answer := m.bash("no daemon", "ls")
	if m.undecided(answer, "is the disk full"); strings.Contains(answer, "move it away") {
		m.Error("the user is told to give up a good log")
	}

	m.limit("ulimit -f 400")
	acknowledged := 1
	for answer = ""; answer == "" && acknowledged < 100; {
		if answer = m.bash(fmt.Sprint(acknowledged), "ls"); answer == "" {
			acknowledged++
		}
	}
	m.undecided(answer, "is the disk full")
	m.must(signalDaemon(m.cordonHome, os.Kill))

	m.wrapper = nil
	m.passes("after")
	if n := len(m.loggedCalls()); acknowledged == 1 || n != acknowledged+1 {
		m.Errorf("%d of %d acknowledged calls are logged", n, acknowledged+1)
	}
}

func testReadOnlyDisk(m *machine) {
	m.passes("before")
	m.run(nil, "daemon", "stop")
	readOnly := []string{"unshare", "-rm", "/bin/sh", "-c", `PATH=/usr/bin:/bin; mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"`, m.cordonHome}
	if out, err := exec.Command(readOnly[0], append(readOnly[1:], "true")...).CombinedOutput(); err != nil {
		m.Skipf("cannot mount a folder read-only: %v %s", err, out)
	}
	m.wrapper = readOnly
	m.undecided(m.bash("during", "ls"), "read-only file system")
	if !m.loggedCalls()["before"] {
		m.Error("the log cannot be read")
	}
	m.wrapper = nil
	m.passes("after")
}

// A result that is missed must be remembered even if the state folder is what failed.
func testUnusableState(m *machine) {
	m.passes("before")
	m.run(nil, "daemon", "stop")
	state := filepath.Dir(m.storeFile())
	m.must(os.Rename(state, state+".away"))
	m.must(os.WriteFile(state, nil, 0o600))
	m.undecided(m.bash("during", "ls"), "not a directory")
	m.hook("PostToolUse", "tool_name=Bash", "tool_response.stdout=unread")
	m.must(os.Remove(state))
	m.must(os.Rename(state+".away", state))
	if answer := m.bash("after", "ls"); !strings.Contains(answer, `"ask"`) || !strings.Contains(answer, "missed an earlier result") {
		m.Errorf("got %q", answer)
	}
	m.hook("UserPromptSubmit", "prompt=Go on.")
	m.passes("prompted")
}

// The file's header is whole, so the damage shows only once the daemon runs.
func testDamagedStore(m *machine) {
	m.passes("before")
	m.run(nil, "daemon", "stop")
	content, err := os.ReadFile(m.storeFile())
	m.must(err)
	const page = 4096
	for at := 0; at < len(content); at += page {
		if bytes.Contains(content[at:at+page], []byte(`"call_id":"before"`)) {
			clear(content[at : at+page])
		}
	}
	m.must(os.WriteFile(m.storeFile(), content, 0o600))
	m.undecided(m.bash("during", "ls"), "move it away")
	first := m.pid()

	for _, suffix := range []string{"", "-wal", "-shm"} {
		m.must(os.Rename(m.storeFile()+suffix, filepath.Join(m.home, "damaged.db"+suffix)))
	}
	for start := time.Now(); m.bash("after", "ls") != ""; {
		if time.Since(start) > time.Minute {
			m.Fatal("the daemon has not noticed")
		}
	}
	if logged := m.loggedCalls(); m.pid() == first || len(logged) != 1 || !logged["after"] {
		m.Errorf("the new store holds %v", logged)
	}
}
