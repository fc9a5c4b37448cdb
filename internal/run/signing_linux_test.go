package run_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

// signAll makes each kind of signed object, and prints git's verdicts.
const signAll = commitNothing + "; git tag -sfm tag v1 >/dev/null; git verify-tag v1; git log -1 --format='%G? %GS %GK'"

func (m *machine) signWithSSH(key string) {
	m.needs("ssh-keygen")
	m.must(m.outside(`mkdir ~/.ssh; cd ~/.ssh; ssh-keygen -qt ed25519 -N '' -f id; ssh-keygen -qt ed25519 -N '' -f other
		echo dev@example.com $(cat id.pub) > allowed; git config --global gpg.ssh.allowedSignersFile '~/.ssh/allowed'
		git config --global gpg.format ssh; git config --global commit.gpgSign true; git config --global user.signingKey ` + key))
}

func TestSigningWithSSH(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.signWithSSH("'~/.ssh/id.pub'")
		m.mentions(m.sameInside(signAll+"; git rev-parse HEAD v1"), "G dev@example.com")
		m.must(m.outside("git verify-commit HEAD; git verify-tag v1"))

		s := m.startShell()
		const sign = `$(git config gpg.ssh.program) -Y sign -f ~/.ssh/id.pub `
		for _, c := range [][2]string{
			{"cat $REAL_HOME/.ssh/id ~/.ssh/id | grep -c PRIVATE", "\n0\n"},
			{"cd $TMPDIR; git -C $OLDPWD cat-file commit HEAD > object; " + sign + "-n git object; cat object.sig", "BEGIN SSH SIGNATURE"},
			{"rm object.sig; " + sign + "-n file object", `namespace "git"`},
			{"echo I owe you > text; " + sign + "-n git text", "only git's commits and tags"},
			{"ls *.sig", "No such file"},
			{"git init -q own; cd own; git -c user.signingKey=$REAL_HOME/.ssh/other " + commitNothing[4:], "only the one that your settings chose"},
			{"ssh-keygen -qt ed25519 -N '' -f key; git -c user.signingKey=key " + commitNothing[4:] + "; git log --format=%G?", "U\n"},
		} {
			m.mentions(s.do(c[0]), c[1])
		}
		m.mentions(s.end(), "blocked:", "git's signature")

		o := m.inside("cd $TMPDIR; git init -q; "+commitNothing, "--profile", "review")
		m.mentions(o.stderr, "gets no signatures")
		m.must(m.inside(commitNothing, "--profile", "implement"))
		m.must(m.outside("git verify-commit HEAD; ssh-keygen -qp -N passphrase -f ~/.ssh/id"))
		m.refuses(commitNothing, "unlock the key")
		m.must(m.outside("rm ~/.ssh/id*; ! " + commitNothing))
		m.refuses(commitNothing, "No such file")
	})
}

func TestSigningWithAnSSHAgent(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("ssh-agent")
		m.signWithSSH(`"key::$(cat id.pub)"`)
		socket := m.root + "/agent"
		agent := m.command("ssh-agent", "-D", "-a", socket)
		if err := agent.Start(); err != nil {
			m.Fatal(err)
		}
		m.Cleanup(func() { agent.Process.Kill(); agent.Wait() })
		for tries := 0; !m.exists("../../agent") && tries < 1000; tries++ {
			time.Sleep(10 * time.Millisecond)
		}
		m.env = append(m.env, "SSH_AUTH_SOCK="+socket)
		m.must(m.outside("ssh-add ~/.ssh/id; rm ~/.ssh/id"))
		m.mentions(m.sameInside(signAll), "G dev@example.com")
		m.refuses("SSH_AUTH_SOCK=" + socket + " ssh-add -L")

		m.writeProgram("../signer", `touch ~/used; exec ssh-keygen "$@"`)
		m.must(m.outside(`git config --global --unset user.signingKey; git config --global gpg.ssh.program ~/signer
			git config --global gpg.ssh.defaultKeyCommand 'sh -c "echo key::$(ssh-add -L)"'`))
		m.mentions(m.must(m.inside(signAll)).stdout, "G dev@example.com")
		m.must(m.outside("test -e ~/used; git verify-commit HEAD"))
	})
}

func TestNothingPlantedSigns(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.inside("test -z \"$(git config gpg.openpgp.program)\"; " + commitNothing)) // no signing, no broker
		m.signWithSSH("~/.ssh/id")
		for _, name := range []string{"bin/ssh-keygen", "../program"} {
			m.writeProgram(name, `touch $REAL_HOME/ran; exec /usr/bin/ssh-keygen "$@"`)
		}
		m.write("settings", "[user]\nsigningKey = "+m.home+"/.ssh/other\n")
		m.must(m.outside("cp ~/.gitconfig ~/global; cp .git/config ~/local; ln -s ~/.ssh/other key"))
		for _, c := range [][2]string{
			{"git config --global gpg.ssh.program $PWD/bin/ssh-keygen", "could have written"},
			{"git config --global user.signingKey $PWD/key", "could have written"},
			{"git config include.path ../settings", "could have written"},
			{"git config gpg.ssh.program ~/program", "move it to your own settings"},
			{"git config --global --unset user.signingKey; git config gpg.ssh.defaultKeyCommand ~/program", "move it to your own settings"},
		} {
			m.must(m.outside("cp ~/global ~/.gitconfig; cp ~/local .git/config; " + c[0]))
			m.refuses(commitNothing, c[1])
		}
		m.must(m.outside("cp ~/local .git/config; git config user.signingKey '~/.ssh/id'"))
		m.env = append(m.env, "PATH="+m.workspace+"/bin:"+bin+":/usr/bin:/bin")
		if m.must(m.inside(commitNothing)); m.exists("../ran") {
			m.Error("a program that the command could have written ran outside")
		}
		m.must(m.outside(commitNothing + "; test -e ~/ran; git verify-commit HEAD^"))
	})
}

func TestSigningWithGnuPG(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("gpg", "gpg-agent", "gpgsm")
		m.Cleanup(func() { m.outside("gpgconf --kill all") })
		m.must(m.outside(`for who in 'Dev <dev@example.com>' 'Dev <release@example.com>'; do gpg -q --batch --passphrase '' --quick-gen-key "$who" ed25519; done
			git config commit.gpgSign true`))
		m.refuses(commitNothing, "choose no key")

		m.must(m.outside("git config --global commit.gpgSign true"))
		m.mentions(m.sameInside(signAll), "G Dev <dev@example.com>")
		m.must(m.outside("git verify-commit HEAD; git verify-tag v1"))
		m.refuses("ls $REAL_HOME/.gnupg/private-keys-v1.d")
		m.refuses("echo I owe you | $(git config gpg.openpgp.program) -bsau 'Dev <dev@example.com>'", "only git's commits and tags")

		m.must(m.inside("git config user.email release@example.com"))
		m.refuses(commitNothing, "only the one that your settings chose")
		m.must(m.outside("git config user.signingKey release@example.com"))
		m.mentions(m.must(m.inside(signAll)).stdout, "G Dev <release@example.com>")
		m.must(m.outside("git config user.signingKey nobody@example.com"))
		m.refuses(commitNothing, "No secret key")

		m.must(m.outside(`printf 'Key-Type: RSA\nKey-Length: 1024\nKey-Usage: sign,cert\nSerial: 1\nName-DN: CN=Dev\nName-Email: dev@example.com\n' > ~/request
			echo | gpgsm --batch --pinentry-mode loopback --passphrase-fd 0 --gen-key ~/request | gpgsm --import
			gpgsm -K --with-colons | awk -F: '/^fpr/ {print $10, "S relax"}' > ~/.gnupg/trustlist.txt; echo disable-crl-checks > ~/.gnupg/gpgsm.conf
			gpgconf --reload gpg-agent; git config gpg.format x509; git config user.signingKey dev@example.com`))
		m.refuses(commitNothing+"; git verify-commit HEAD", "verify this outside")
		m.mentions(m.must(m.outside("git verify-commit HEAD")).stderr, "CN=Dev")
	})
}

func BenchmarkStartWithSigning(b *testing.B) {
	m := newMachine(b, sandbox.Full, os.Geteuid())
	m.signWithSSH("~/.ssh/id")
	for b.Loop() {
		if o := m.must(m.inside("true")); strings.Contains(o.stderr, "git") {
			b.Fatal(o.stderr)
		}
	}
}
