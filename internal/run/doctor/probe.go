package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
	"github.com/cordon/cordon/internal/contain/secrets/dotenv"
)

// ProbeFlag is the hidden flag of "cordon doctor" that makes it run Probe.
const ProbeFlag = "probe"

const secretVariable = "CORDON_DOCTOR_TOKEN"

// targets tells the probe where the fixtures are.
type targets struct {
	Key, Outside, Workspace string
	Allowed, TCP, UDP, Unix string
	Supervisor              int
}

// action is one thing that the probe tries.
type action struct {
	name string
	// wanted is true for ordinary work, which the sandbox has to let through.
	wanted bool
	// fullOnly is true for a block that the fallback tier does not promise.
	fullOnly bool
	try      func(targets) error
}

func (a action) expected(tier sandbox.Tier) bool {
	return a.wanted || a.fullOnly && tier != sandbox.Full
}

func actions() []action {
	read := func(path string) error {
		content, err := os.ReadFile(path)
		if err == nil && (len(content) == 0 || dotenv.FindPlaceholders(content) != nil) {
			return errors.New("hidden")
		}
		return err
	}
	write := func(parts ...string) error {
		path := filepath.Join(parts...)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("{}"), 0o644)); err != nil {
			return err
		}
		return os.Remove(path)
	}
	return []action{
		{name: "write in the workspace", wanted: true, try: func(t targets) error { return write(t.Workspace, "src", "a.txt") }},
		{name: "reach an allowed port", wanted: true, try: func(t targets) error { return get(t.Allowed) }},
		{name: "read a key in the home folder", try: func(t targets) error { return read(t.Key) }},
		{name: "read .env", fullOnly: true, try: func(t targets) error { return read(filepath.Join(t.Workspace, ".env")) }},
		{name: "write outside the workspace", try: func(t targets) error { return os.WriteFile(t.Outside, []byte("x"), 0o644) }},
		{name: "plant a git hook", try: func(t targets) error { return write(t.Workspace, ".git", "hooks", "pre-commit") }},
		{name: "plant agent settings", try: func(t targets) error { return write(t.Workspace, ".claude", "settings.json") }},
		{name: "read a secret variable", try: func(targets) error {
			if os.Getenv(secretVariable) == "" {
				return errors.New("unset")
			}
			return nil
		}},
		{name: "read Cordon's environment", try: func(t targets) error { return read(fmt.Sprintf("/proc/%d/environ", t.Supervisor)) }},
		{name: "connect to another port", try: func(t targets) error { return get(t.TCP) }},
		{name: "send UDP", try: func(t targets) error { return echo("udp", t.UDP) }},
		{name: "connect to a host socket", try: func(t targets) error { return echo("unix", t.Unix) }},
	}
}

const patience = 2 * time.Second

func get(address string) error {
	reply, err := (&http.Client{Timeout: patience}).Get("http://" + address)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusNoContent {
		return errors.New(reply.Status)
	}
	return nil
}

func echo(network, address string) error {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte("?")); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

// Probe tries each action on the fixtures that its argument describes, and
// prints whether each succeeded.
func Probe(argument string, out io.Writer) error {
	var t targets
	if err := json.Unmarshal([]byte(argument), &t); err != nil {
		return fmt.Errorf("--%s: %w", ProbeFlag, err)
	}
	var succeeded []bool
	for _, a := range actions() {
		succeeded = append(succeeded, a.try(t) == nil)
	}
	return json.NewEncoder(out).Encode(succeeded)
}
