package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASecretMadeDuringARunIsHidden(t *testing.T) {
	const reads = "cat .env link; cat <>.env; cp .env copy; cat copy; ln .env hard; mv .env moved; cat hard moved; mv api other; cat api/.env.local other/.env.local"
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		play := func() (read, said string) {
			m.must(m.outside("git clean -fdq"))
			sh := m.startShell()
			sh.do("ln -s .env link")
			m.write(".env", "PORT=3000\nKEY="+secret+"\n")
			m.write("api/.env.local", "KEY="+secret+"\n")
			return sh.do(reads), sh.end()
		}
		read, said := play()
		if strings.Contains(read, secret) || m.tier == "full" && !strings.HasPrefix(starred(read), "PORT=3000\nKEY=*\nPORT=3000\nKEY=*\n") || !strings.Contains(m.read(".env"), secret) {
			m.Errorf("the command read:\n%s", read)
		}
		m.mentions(said, "during the run: .env, api/.env.local")
		m.configure(`sandbox: {show: [".env*"]}`)
		read, _ = play()
		m.mentions(read, secret)
	})
}

func TestASecretSavedByRenameStaysHiddenFromALoop(t *testing.T) {
	m := inFullTier(t)
	secret := fakeSecret()
	play := func() string {
		m.must(m.outside("rm -f stop; echo KEY=" + secret + " >.env"))
		sh := m.startShell()
		sh.do("while ! test -e stop; do while read -r line; do echo $line; done <.env; done >$TMPDIR/log 2>&1 &")
		for i := range 10 {
			m.write("../next", fmt.Sprintf("PORT=%d\nKEY=%s\n", 3000+i, secret))
			if err := os.Rename(filepath.Join(m.home, "next"), filepath.Join(m.workspace, ".env")); err != nil {
				t.Fatal(err)
			}
			m.mentions(sh.do("cat .env"), fmt.Sprintf("PORT=%d\n", 3000+i))
		}
		defer sh.end()
		return sh.do("touch stop; wait; sort -u $TMPDIR/log")
	}
	if read := play(); strings.Contains(read, secret) || !strings.Contains(starred(read), "KEY=*") {
		t.Errorf("the loop read:\n%s", read)
	}
	m.configure(`sandbox: {show: [".env"]}`)
	m.mentions(play(), secret)
}

func TestTheCommandsOwnEnvFileIsItsOwnUntilTheUserFillsItIn(t *testing.T) {
	m := inFullTier(t)
	own, secret := fakeSecret(), fakeSecret()
	sh := m.startShell()
	if read := sh.do("echo KEY=" + own + " >.env; echo A=1 >>.env; chmod 600 .env; mkdir d; mv .env d; mv d e; cat e/.env"); read != "KEY="+own+"\nA=1\n" {
		t.Errorf("its own file reads %q", read)
	}
	m.must(m.outside("echo TOKEN=" + secret + " >>e/.env"))
	if read := starred(sh.do("cat e/.env")); read != "KEY="+own+"\nA=1\nTOKEN=*\n" {
		t.Errorf("the user's edit reads %q", read)
	}
}

func TestTheKernelHidesANewSecretThatNobodyOpened(t *testing.T) {
	m := inFullTier(t)
	sh := m.startShell()
	m.write("deep/.netrc", "machine git.example password "+fakeSecret())
	const await = "for i in $(seq 600); do grep -q deep/.netrc /proc/self/mountinfo && break; sleep 0.1; done; "
	if size := sh.do(await + "stat -c %s deep/.netrc"); size != "0\n" {
		t.Errorf("the file has %q bytes inside", size)
	}
}
