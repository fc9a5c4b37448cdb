package run_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// withSSH runs a test as the user who runs the tests, since sshd needs an account with a shell. Origin
// is ~/app.git, behind a real sshd. Commands in ~/server come first on the server's PATH.
func withSSH(t *testing.T, tier sandbox.Tier, test func(m *machine, server string)) {
	t.Parallel()
	const sshd = "/usr/sbin/sshd"
	_, err := os.Stat(sshd)
	me, userErr := user.Current()
	lacking(t, errors.Join(err, userErr))
	m := newMachine(t, tier, os.Geteuid())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := listener.Addr().(*net.TCPAddr).Port
	expand := strings.NewReplacer("~", m.home).Replace
	m.write("../server/config", expand(`HostKey ~/server/key
		AuthorizedKeysFile ~/.ssh/key.pub
		StrictModes no
		PermitUserRC no
		PasswordAuthentication no
		AcceptEnv GIT_PROTOCOL
		SetEnv HOME=~/server PATH=~/server:`+systemPath+"\n"))
	m.write("../.ssh/config", expand(`Host forge
		HostName 127.0.0.1
		HostKeyAlias forge
		IdentityFile ~/.ssh/key
		IdentitiesOnly yes
		KexAlgorithms curve25519-sha256
		UserKnownHostsFile ~/.ssh/known_hosts`+"\n"))
	server := fmt.Sprintf("ssh://%s@forge:%d%s", me.Username, port, m.home)
	m.must(m.outside(`for key in .ssh/key server/key; do ssh-keygen -qt ed25519 -N '' -f ~/$key; done
		echo "forge $(cat ~/server/key.pub)" >~/.ssh/known_hosts
		git config --global core.sshCommand 'ssh -F $HOME/.ssh/config'
		git clone -q --bare . ~/app.git; git clone -q --bare . ~/other.git
		git remote add origin ` + server + "/app.git"))

	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			socket, _ := conn.(*net.TCPConn).File()
			conn.Close()
			cmd := exec.Command(sshd, "-ief", m.home+"/server/config")
			if _, err := os.Stat("/run/sshd"); err != nil && m.uid == 0 { // it wants a folder in /run, so it gets a /run of its own
				cmd = exec.Command("sh", append([]string{"-ec", `mount -t tmpfs -o mode=755 none /run; mkdir /run/sshd; exec "$@"`, "sh"}, cmd.Args...)...)
				cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
			}
			cmd.Stdin, cmd.Stdout = socket, socket
			serving.Go(func() { cmd.Run(); socket.Close() })
		}
	})
	test(m, server)
}

func (m *machine) fails(o outcome, wanted ...string) {
	m.Helper()
	if o.status == 0 {
		m.Errorf("it passed:\n%s%s", o.stdout, o.stderr)
	}
	m.mentions(o.stderr, wanted...)
}

func TestPushesOverSSH(t *testing.T) {
	withSSH(t, sandbox.Full, func(m *machine, _ string) {
		// The workspace lacks the mate's commit, so the guard must get it from the server.
		m.must(m.outside(`git clone -q ~/app.git ~/mate; cd ~/mate; git -c user.email=mate@example.com commit -qm theirs --allow-empty
			git push -q origin main:theirs; mkdir .vscode; echo {} >.vscode/settings.json; git add -A; git commit -qm editor`))
		o := m.must(m.inside(`if cat $REAL_HOME/.ssh/key; then exit 1; fi
			git checkout -qb mine; head -c 300000 /dev/urandom >big; git add big; git commit -qm big; git push -q origin mine mine:trial
			git commit -q --amend -m better; git push -qf origin mine :trial`))
		m.mentions(o.stderr, "pushed:", "/app: refs/heads/mine created at ", "refs/heads/trial deleted")
		if strings.Contains(o.stderr, "did not confirm") {
			m.Error(o.stderr)
		}
		o = m.inside("git push -qf origin mine:theirs")
		m.fails(o, "would drop commit")
		m.mentions(m.must(m.outside("git -C ~/app.git log -1 --format=%s theirs; cordon log --all --tool sandbox:push")).stdout, "theirs\n", "refs/heads/mine from ")
		m.must(m.outside(regexp.MustCompile(`cordon allow --rule irreversible -- [^\s)]*`).FindString(o.stderr)))
		m.must(m.inside("git push -qf origin mine:theirs"))

		// What origin's default branch brings is the user's, but not what a run has pushed there.
		m.must(m.outside("git -C ~/mate push -q origin main"))
		m.must(m.inside(`git checkout -q main; git pull -q --ff-only origin main; test -f .vscode/settings.json
			git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.envrc; git commit -qm plant; git push -q origin main`))
		m.inside("git fetch -q origin; git checkout -q origin/main -- .envrc")
		if m.exists(".envrc") {
			m.Error("what a run pushed counts as the user's")
		}
	})
}

func TestSSHServesOnlyGitAndOrigin(t *testing.T) {
	withSSH(t, sandbox.Fallback, func(m *machine, server string) {
		login, port, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(server, "ssh://"), m.home), ":")
		helper := fmt.Sprintf(`$(git config core.sshCommand) -o "ProxyCommand=touch $REAL_HOME/ran" -p %s %s `, port, login)
		m.write("../server/git-upload-archive", "#!/bin/sh\ntouch ~/../ran\n")
		m.must(m.outside("chmod +x ~/server/git-upload-archive; git ls-remote " + server + "/other.git"))
		s := m.startShell()
		m.mentions(s.do(`printf 0000 | `+helper+`"git-upload-pack '$REAL_HOME/app.git' ; touch $REAL_HOME/ran"`), "refs/heads/main")
		m.mentions(s.do("git archive --remote=origin main"), "only git's fetch and push")
		// The broker does not rely on the helper's own check.
		m.mentions(s.do(`mkdir $TMPDIR/git-ssh; cd $TMPDIR/git-ssh; from=$(dirname $(git config core.sshCommand))
			ln -s $from/cordon $from/socket .; sed s/app.git/other.git/ $from/offer.json >offer.json
			GIT_SSH_COMMAND=$PWD/cordon git ls-remote `+server+"/other.git; cd - >/dev/null"), "only the workspace's repository")
		s.do("git remote set-url origin " + server + "/other.git")
		if s.end(); m.exists("../ran") {
			m.Error("the sandbox chose a command")
		}

		// Neither this folder nor a new one inside it gets the key for the new origin.
		remedy := "cordon allow --in " + m.workspace + " --repo " + server + "/other.git"
		m.mentions(m.must(m.outside("mkdir sub; cd sub; cordon run --dry-run -- true 2>&1")).stdout, "/sub --repo "+server+"/other.git")
		m.mentions(m.must(m.inside("true")).stderr, remedy)
		m.must(m.outside(remedy))
		m.configure("sandbox: {github: read}")
		m.fails(m.inside("git ls-remote origin >&2; git push -q origin main:new"), "refs/heads/main", "this run may only read")
		m.configure("")
		m.must(m.inside("if git config core.sshCommand; then exit 1; fi", "--profile", "implement"))

		m.configure(`allow_hosts: ["!forge"]`)
		m.fails(m.inside("git ls-remote origin"), "excludes the host")
		m.configure("")
		m.must(m.outside(`git config core.sshCommand "touch $HOME/ran"`))
		m.fails(m.inside("git ls-remote origin"), "the repository's core.sshCommand is not run")
		m.must(m.outside(`git config --unset core.sshCommand; echo "Include $PWD/ssh/*" >>~/.ssh/config`))
		m.fails(m.inside("git ls-remote origin"), "a contained command could have written")
	})
}
