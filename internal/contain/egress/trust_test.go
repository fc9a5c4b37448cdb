package egress_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/contain/egress"
	lab "github.com/cordon/cordon/internal/contain/egress/egresstest"
)

const javaClient = `class Get { public static void main(String[] a) throws Exception {
	String[] at = a[1].split(":");
	var via = new java.net.Proxy(java.net.Proxy.Type.HTTP, new java.net.InetSocketAddress(at[0], Integer.parseInt(at[1])));
	new java.net.URL(a[0]).openConnection(via).getInputStream().transferTo(System.out);
}}`

const pythonClient = `import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen(sys.argv[1], context=context).read())`

const nodeClient = `const [, url, via] = process.argv, [host, port] = via.split(":"), name = new URL(url).host
require("http").request({host, port, method: "CONNECT", path: name + ":443"}).on("connect", (_, socket) =>
	require("https").get(url, {createConnection: () => require("tls").connect({socket, servername: name})}, r => r.pipe(process.stdout))).end()`

func TestRealClientsTrustBothAuthorities(t *testing.T) {
	for program, args := range map[string][]string{"curl": nil, "python3": {"-c", pythonClient}, "node": {"-e", nodeClient}, "java": {"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Get"}} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			lab.Need(t, program)
			w := lab.New(t, egress.Config{Environ: []string{"PATH=" + os.Getenv("PATH")}, Rules: limited([]string{"GET"}), Model: lab.Hosts("tunnel.example")}, echo)
			if program == "java" {
				os.WriteFile(filepath.Join(w.Dir, "Get.java"), []byte(javaClient), 0o600)
				if out, err := w.Run("java", "-XX:TieredStopAtLevel=1", "-m", "jdk.compiler/com.sun.tools.javac.Main", "Get.java"); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
			}
			run := func(site string) (string, error) {
				if program == "curl" {
					return w.Run(program, "-sS", "https://"+site+"/")
				}
				return w.Run(program, append(args, "https://"+site+"/", w.Address)...)
			}
			for _, site := range []string{"a.example", "tunnel.example"} {
				out, _ := run(site)
				contains(t, out, "GET "+site)
			}
			w.Env = w.Env[len(w.Env)-6:] // without what Trust gave
			if out, err := run("a.example"); err == nil {
				t.Errorf("it trusts the proxy untold: %s", out)
			}
		})
	}
}

func TestTrustWritesNoKeyAndFollowsNoLink(t *testing.T) {
	dir := t.TempDir()
	company := filepath.Join(dir, "company.pem")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("company")}))
	original := certificate + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")}))
	os.WriteFile(company, []byte(original), 0o600)
	if err := os.Symlink(company, filepath.Join(dir, "ca.pem")); err != nil {
		t.Skip(err)
	}
	for _, variable := range lab.Must(lab.Must(egress.New(egress.Config{Environ: []string{"SSL_CERT_FILE=" + company}})).Trust(dir)) {
		_, path, _ := strings.Cut(variable, "=")
		if written := string(lab.Must(os.ReadFile(path))); !strings.Contains(written, certificate) || strings.Contains(written, "PRIVATE") {
			t.Errorf("%s lacks the company's root or holds a key", variable)
		}
	}
	if string(lab.Must(os.ReadFile(company))) != original {
		t.Error("wrote through a link")
	}
}

func BenchmarkNewAndTrust(b *testing.B) {
	for name, environ := range map[string][]string{"plain": nil, "java": {"JAVA_HOME=/"}} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			for b.Loop() {
				lab.Must(lab.Must(egress.New(egress.Config{Environ: environ})).Trust(dir))
			}
		})
	}
}
