package run_test

import (
	"strings"
	"testing"
)

func TestAPlantedLinkWidensNoLaterRun(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write("../.ssh/key", secret)
		m.write("../shared/data/key", "harmless")
		m.must(m.outside("ln -s .ssh ../mine"))
		m.configure("sandbox: {read: [~/mine]}")
		m.mentions(m.must(m.inside(`cat "$REAL_HOME/.ssh/key"`)).stdout, secret) // the user's own link counts

		for settings, link := range map[string]string{
			"{read: [~/project/data]}":                   "data",
			"{write: [~/shared], read: [~/shared/data]}": "../shared/data",
		} {
			m.configure("sandbox: " + settings)
			m.must(m.inside(`rm -rf ` + link + `; ln -s "$REAL_HOME/.ssh" ` + link))
			if o := m.inside(`cat "$REAL_HOME/.ssh/key"`); o.status != 125 || !strings.Contains(o.stderr, "could have made") {
				m.Errorf("%s: %+v", settings, o)
			}
		}
		m.write("../second/README.md", "")
		m.configure("sandbox: {read: [~/project/data]}")
		m.workspace = m.home + "/second"
		if o := m.inside(`cat "$REAL_HOME/.ssh/key"`); o.status != 125 {
			m.Errorf("from another workspace: %+v", o)
		}
	})
}

func TestUnprotectDoesNotFollowAPlantedLink(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.configure("sandbox: {unprotect: [.vscode]}")
		m.must(m.inside("mkdir .vscode; echo {} > .vscode/tasks.json; rm -r .vscode; ln -s .git/hooks .vscode"))
		if o := m.inside("echo x > .git/hooks/pre-commit"); o.status == 125 || m.exists(".git/hooks/pre-commit") {
			m.Errorf("%+v", o)
		}
	})
}

func TestClosingAFolderHidesNothingFromTheNextRun(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		for _, name := range []string{"api/.env", "deep/er/.env", "values"} {
			m.write(name, secret)
		}
		m.configure(acceptVisible)
		m.must(m.outside("ln -s values .env; mkdir checks; git config core.hooksPath checks"))
		m.must(m.inside("mkdir own; chmod 0 own; chmod 700 own; set +e; chmod 444 api deep; rm .env; chmod 0 .git; true"))
		m.inside(`python3 -c "import os, struct; os.setxattr('.git', 'system.posix_acl_access', struct.pack('<I' + 'HHi' * 3, 2, 1, 0, -1, 4, 0, -1, 32, 0, -1))"`)
		const attempt = "set +e; chmod 755 api deep .git; cat api/.env deep/er/.env values; echo x > checks/pre-commit; true"
		if o := m.must(m.inside(attempt)); m.exists("checks/pre-commit") || m.tier == "full" && strings.Contains(o.stdout, secret) {
			m.Errorf("%+v", o)
		}
		if o := m.outside(attempt); !m.exists("checks/pre-commit") || strings.Count(o.stdout, secret) != 3 {
			m.Errorf("outside: %+v", o)
		}
	})
}

// Cordon asks gh and the toolchains for their settings, outside the sandbox.
func TestNoPlantedProgramIsRun(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("curl")
		m.write("../.config/gh/hosts.yml", "")
		m.write("../tools/README.md", "")
		m.must(m.outside("git remote add origin https://github.com/acme/app.git"))
		const plant = `for name in gh npm; do printf '#!/bin/sh\ntouch "$REAL_HOME/ran-%s"\n' $name > bin/$name; chmod +x bin/$name; done`
		m.must(m.inside("mkdir bin; " + plant + ""))
		ask := func(path string) {
			m.env = append(m.env, "PATH="+path+":"+bin+":"+bin+"/stubs:/usr/bin:/bin")
			m.must(m.outside(`rm -f "$HOME"/.local/state/cordon/registries.json`))
			m.must(m.inside("curl -s unknown.example"))
		}
		if ask(m.workspace + "/bin"); m.exists("../ran-gh") || m.exists("../ran-npm") {
			m.Error("a program from the workspace was run outside")
		}
		m.must(m.outside("cp bin/* ../tools"))
		if ask(m.home + "/tools"); !m.exists("../ran-gh") || !m.exists("../ran-npm") {
			m.Error("the user's own programs were not asked")
		}
	})
}

func TestAPlantedTrustStoreIsNotCopiedIn(t *testing.T) {
	everywhere(t, func(m *machine) {
		secret := fakeSecret()
		m.write("../own/lib/security/cacerts", "\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x00"+secret+strings.Repeat(" ", 20))
		m.must(m.inside(`mkdir jdk; ln -s "$REAL_HOME/own/lib" jdk/lib`))
		for java, want := range map[string]bool{m.home + "/own": true, m.workspace + "/jdk": false} {
			m.env = append(m.env, "JAVA_HOME="+java)
			if got := strings.Contains(m.must(m.inside(`cat "$TMPDIR"/../shelf/truststore.jks`)).stdout, secret); got != want {
				m.Errorf("%s: copied is %v", java, got)
			}
		}
	})
}

func TestRootsThatTheProxyTrustsCannotBeChanged(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.must(m.inside("echo before >certs.crt"))
		m.env = append(m.env, "NODE_EXTRA_CA_CERTS="+m.workspace+"/certs.crt")
		if o := m.inside("echo planted >>certs.crt"); o.status == 0 || m.read("certs.crt") != "before\n" {
			m.Errorf("%+v", o)
		}
	})
}

func TestWritablePathsHoldNothingOfCordons(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.write("../shared/README.md", "")
		m.env = append(m.env, "TMPDIR="+m.home+"/shared")
		m.configure("sandbox: {write: [~/shared]}")
		m.must(m.inside(`touch "$REAL_HOME/shared/a"; if touch "$(dirname "$CORDON_SOCKET")/a"; then exit 1; fi`))
		m.configure("sandbox: {write: [" + bin + "]}")
		m.mentions(m.inside("true").stderr, "Cordon's own program")
	})
}

func TestSecretsUnderPlainNamesAreRemoved(t *testing.T) {
	everywhere(t, func(m *machine) {
		const word = "open-sesame"
		m.env = append(m.env, "SITE_TOKEN=a-"+word, "HEADER=Bearer a-"+word, "DB=host=db.example password="+word,
			"JDBC=jdbc:postgresql://db.example/a?user=u&password="+word, "PLAIN=host=db.example max_tokens=5")
		m.configure("sandbox: {credentials: [{variable: SITE_TOKEN, hosts: site.example}]}")
		o := m.must(m.inside("env"))
		if m.mentions(o.stdout, "PLAIN="); strings.Contains(o.stdout, word) {
			m.Errorf("a secret is inside:\n%s", o.stdout)
		}
	})
}
