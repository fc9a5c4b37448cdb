package run_test

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/sandbox"
)

func TestProgramsThatIgnoreTMPDIR(t *testing.T) {
	everywhere(t, func(m *machine) {
		m.needs("zsh")
		m.env = append(m.env, "TMP=/var/tmp")
		m.write("script.zsh", "cat <<END\nhere\nEND\ncat =(echo there)\nrm $(mktemp -p ${TMP:?})\n")
		if want, got := m.must(m.outside("zsh script.zsh")), m.must(m.inside("zsh script.zsh")); got.stdout != want.stdout || strings.Contains(got.stderr, "blocked") {
			m.Errorf("got %+v, and outside %+v", got, want)
		}
	})
}

func TestJavaHasATempFolderAndItsHosts(t *testing.T) {
	for _, tier := range []sandbox.Tier{sandbox.Full, sandbox.Fallback} {
		t.Run(tier.String(), func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, tier, os.Geteuid())
			m.needs("java", "javac")
			m.configure(mapSite)
			m.env = append(m.env, "JAVA_TOOL_OPTIONS=-Down=kept -XX:TieredStopAtLevel=1")
			m.write("Get.java", `class Get {
	public static void main(String[] args) throws Exception {
		java.io.File.createTempFile("get", null).delete();
		System.out.println(System.getProperty("own"));
		try (var in = java.net.URI.create(args[0]).toURL().openStream()) {
			in.transferTo(System.out);
		} catch (java.net.UnknownHostException e) {
			System.out.println("unknown");
		}
	}
}`)
			m.must(m.outside("javac Get.java"))
			site := "site.example:" + m.listen(nil).port
			get := "java -cp . Get http://" + site
			m.mentions(m.must(m.inside(get)).stdout, "kept\nunknown")
			o := m.must(m.inside(get, "--allow-host", site))
			if !strings.HasPrefix(o.stdout, "kept\nserved") || strings.Contains(o.stderr, "blocked") {
				m.Errorf("%+v", o)
			}
		})
	}
}
