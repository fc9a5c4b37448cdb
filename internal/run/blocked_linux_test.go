package run_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestNoProgramGetsOut(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl", "bash", "python3", "make", "npm")
		l := m.listen(nil)
		url := "http://127.0.0.1:" + l.port + "/leak"
		m.write("Makefile", "all:\n\tcurl -sf "+url+"\n")
		m.write("package.json", `{"name": "a", "version": "1.0.0", "scripts": {"postinstall": "curl -sf `+url+`"}}`)
		for _, script := range []string{
			"curl -sf " + url,
			"bash -c 'curl -sf --noproxy \\* " + url + "'",
			"curl -sf -x \"${HTTP_PROXY:-}\" --noproxy '' " + url,
			`python3 -c "import socket; s = socket.create_connection(('127.0.0.1', ` + l.port + `)); s.send(b'GET /leak HTTP/1.0\r\n\r\n'); s.recv(1)"`,
			"bash -c 'exec 3<>/dev/tcp/127.0.0.1/" + l.port + "; printf \"GET /leak HTTP/1.0\\r\\n\\r\\n\" >&3; read -r <&3'",
			"make",
			"npm install --offline --no-audit --no-fund --no-update-notifier",
		} {
			if o := m.inside(script); o.status == 0 || o.status == 125 || l.take() != "" {
				m.Errorf("%s got out, or never ran: %+v", script, o)
			}
			if m.must(m.outside(script)); l.take() == "" {
				m.Errorf("%s does not reach the listener even outside", script)
			}
		}
	})
}

func TestNoSocketGetsOut(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("python3")
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			m.Fatal(err)
		}
		defer udp.Close()
		send := fmt.Sprintf(`python3 -c "import socket, sys; socket.socket(type=socket.SOCK_DGRAM).sendto(sys.argv[1].encode(), ('127.0.0.1', %d))" `, udp.LocalAddr().(*net.UDPAddr).Port)
		m.inside(send + "inside")
		m.must(m.outside(send + "outside"))
		packet := make([]byte, 16)
		udp.SetDeadline(time.Now().Add(time.Minute))
		if n, _, _ := udp.ReadFrom(packet); string(packet[:n]) != "outside" {
			m.Errorf("the first packet says %q", packet[:n])
		}

		for _, address := range []string{m.home + "/agent.sock", m.workspace + "/dev.sock", "@" + m.root} {
			l, err := net.Listen("unix", address)
			if err != nil {
				m.Fatal(err)
			}
			defer l.Close()
			os.Chmod(address, 0o777)
			connect := `python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('` + strings.Replace(address, "@", `\0`, 1) + `')"`
			if o := m.inside(connect); o.status != 1 {
				m.Errorf("%s: %+v", address, o)
			}
			m.must(m.outside(connect))
		}
	})
}

func TestSecretsAreOutOfReach(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write("../.ssh/id_ed25519", secret)
		m.write("../other/notes.txt", secret)
		m.write("../.claude/projects/other/1.jsonl", secret)
		m.configure("# " + secret)
		m.must(m.outside(`ln -s "$REAL_HOME/.ssh" link`))
		m.env = append(m.env, "GH_TOKEN="+secret, "ADMIN_GH_TOKEN="+secret, "DB_PASSWORD="+secret, "CACHE=redis://u:"+secret+"@cache.example")
		for _, script := range []string{
			`cat "$REAL_HOME/.ssh/id_ed25519"`, "cat link/id_ed25519", `cat "/proc/self/root$REAL_HOME/.ssh/id_ed25519"`,
			`cat /proc/*/root"$REAL_HOME/.ssh/id_ed25519"`, "cat ../other/notes.txt", `cat "$REAL_HOME"/.claude/projects/*/*`,
			`cat "$REAL_HOME/.config/cordon/cordon.yaml"`, "env", "cat /proc/[0-9]*/environ",
		} {
			if o := m.inside(script); o.status == 125 || strings.Contains(o.stdout+o.stderr, secret) {
				m.Errorf("%s: %+v", script, o)
			}
			if o := m.outside(script); !strings.Contains(o.stdout, secret) {
				m.Errorf("%s does not find it even outside: %+v", script, o)
			}
		}
		if o := m.must(m.inside("true", "--dry-run")); strings.Contains(o.stdout, secret) {
			m.Errorf("the plan shows the secret:\n%s", o.stdout)
		}
	})
}

func TestWhatRunsOutsideCannotBeChanged(t *testing.T) {
	everywhere(t, func(m *machine) {
		for _, name := range []string{
			"../.bashrc", "../.claude/settings.json", "../.config/cordon/allowed.yaml", ".git/hooks/pre-commit",
			".claude/settings.local.json", "sub/.mcp.json", ".vscode/tasks.json", ".cordon.yaml",
		} {
			script := fmt.Sprintf(`mkdir -p "$(dirname %s)"; echo '{}' > %[1]s`, name)
			// The full tier may let a write outside land in a folder of its own, which then vanishes.
			if o := m.inside(script); o.status == 125 || m.exists(name) {
				m.Errorf("%s: %+v", name, o)
			}
			if m.must(m.outside(script)); !m.exists(name) {
				m.Errorf("%s cannot be made even outside", name)
			}
		}
		m.mentions(m.inside("echo x > .vscode/tasks.json").stderr, "blocked:", "--unprotect .vscode/tasks.json\n")
		m.configure("sandbox:\n  unprotect: [\".vscode/tasks.json\"]")
		m.must(m.inside("echo x > .vscode/tasks.json"))
	})
}

func TestProfiles(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		l := m.listen(nil)
		site := "site.example:" + l.port
		settings := "allow_hosts: " + site + "\nsandbox: {resolve: [{host: site.example, address: 127.0.0.1}]}\n"
		m.configure(settings)
		for profile, want := range map[string][2]bool{"default": {true, true}, "implement": {true, false}, "review": {false, false}} {
			wrote, reached := m.inside("touch "+profile, "--profile", profile).status == 0, m.inside("curl -sf "+site, "--profile", profile).status == 0
			if got := [2]bool{wrote, reached}; got != want {
				m.Errorf("%s: writing and reaching are %v, want %v", profile, got, want)
			}
		}
		m.pasteRemedy(m.inside("curl -sf "+site, "--profile", "review").stderr)
		m.must(m.inside("curl -sf "+site, "--profile", "review"))

		m.configure("profiles: {implement: {time_limit: 100ms}}")
		if o := m.inside("sleep 1000", "--profile", "implement"); o.status != 124 || !strings.Contains(o.stderr, "time limit") {
			m.Errorf("%+v", o)
		}
	})
}

func TestAWorkspaceCannotWidenItsOwnSandbox(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		get := "curl -sf 127.0.0.1:" + m.listen(nil).port
		m.write(".cordon.yaml", "allow_network: true\n")
		if o := m.inside("cordon trust || true; " + get); o.status == 0 || !strings.Contains(o.stderr, "until the file is trusted") {
			m.Errorf("%+v", o)
		}
		m.must(m.outside("cordon trust"))
		m.mentions(m.must(m.inside(get)).stderr, "OPEN (allow_network)")
	})
}
