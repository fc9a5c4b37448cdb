package secretfile

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func write(t testing.TB, path string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	c := &Catalogue{Workspace: t.TempDir(), Hide: []string{"*.p*m", "/conf/**/prod.*", "vault/"}, Show: []string{".env.shown"}}
	var want []Found
	for name, kind := range map[string]Kind{
		".env": Env, "a/b/.ENV.local": Env, "c/.dev.vars": Env, "a/.netrc": Whole, "a/k.pem": Chosen, "conf/x/prod.yaml": Chosen, "a/vault": Chosen,
		".env.example": Ordinary, ".env.shown": Ordinary, "node_modules/p/.env": Ordinary, "c/.env/bin/python": Ordinary, "a/prod.yaml": Ordinary,
	} {
		path := filepath.Join(c.Workspace, name)
		if write(t, path); kind != Ordinary {
			want = append(want, Found{path, kind})
		}
		if got := c.KindOf(path); got != kind {
			t.Errorf("%s is of kind %d, want %d", name, got, kind)
		}
	}
	slices.SortFunc(want, func(a, b Found) int { return strings.Compare(a.Path, b.Path) })
	if got, err := c.Find(c.Workspace); err != nil || !slices.Equal(got, want) {
		t.Errorf("found %v, %v, want %v", got, err, want)
	}
}

func TestFindByContent(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	if err != nil {
		t.Fatal(err)
	}
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	armoured := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	private := armoured("PRIVATE KEY", der)
	c := &Catalogue{Workspace: t.TempDir()}
	var want []Found
	for isSecret, files := range map[bool]map[string]string{
		true: {
			"prod": private, "notes.txt": strings.ReplaceAll(private, "\n", "\r\n"), "a/b/c/d/e/ci": private, "a/b/c/d/e/a.der": string(der),
			"cert.pem": armoured("CERTIFICATE", public) + private, "config/master.key": "0123abcd", "auth.json": `{"http-basic": {}}`,
		},
		false: {
			"a/b/c/d/e/ci.pub": "ssh-ed25519", "ca.pem": armoured("CERTIFICATE", public), "b.der": string(public), "verify.key": armoured("PUBLIC KEY", public),
			"README": "It starts with " + private[:28] + "and goes on.", "talk.key": "PK\x03\x04", "bin/secrets": "\x7fELF", "en/auth.json": `{"password": "Password"}`,
		},
	} {
		for name, content := range files {
			path := filepath.Join(c.Workspace, name)
			write(t, path)
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				t.Fatal(err)
			} else if isSecret {
				want = append(want, Found{path, Suspect})
			}
		}
	}
	if got, err := c.Find(c.Workspace); err != nil || !slices.Equal(got, sorted(want)) {
		t.Errorf("found %v, %v, want %v", got, err, want)
	}
}

func TestFindBeyondTheLongestPath(t *testing.T) {
	c := &Catalogue{Workspace: t.TempDir()}
	t.Cleanup(func() { exec.Command("rm", "-rf", c.Workspace).Run() })
	fd, err := unix.Open(c.Workspace, unix.O_RDONLY, 0)
	for i := 0; i < 2100 && err == nil; i++ {
		parent := fd
		unix.Mkdirat(parent, "d", 0o755)
		fd, err = unix.Openat(parent, "d", unix.O_RDONLY, 0)
		unix.Close(parent)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	if found, err := c.Find(c.Workspace); err != nil || len(found) != 0 {
		t.Errorf("with no secret, found %d: %v", len(found), err)
	}
	if err := unix.Mknodat(fd, ".env", unix.S_IFREG|0o600, 0); err != nil {
		t.Fatal(err)
	}
	found, err := c.Find(c.Workspace)
	if err != nil || len(found) != 1 || found[0].Kind != Unsearched {
		t.Fatalf("found %d: %v", len(found), err)
	}
	if info, err := os.Stat(found[0].Path); err != nil || !info.IsDir() {
		t.Errorf("the folder to hide cannot be named: %v", err)
	}
}

func BenchmarkFind(b *testing.B) {
	c := &Catalogue{Workspace: b.TempDir()}
	for i := range 20_000 {
		write(b, fmt.Sprintf("%s/%d/%d/file%d.go", c.Workspace, i/500, i/10, i))
	}
	for b.Loop() {
		if _, err := c.Find(c.Workspace); err != nil {
			b.Fatal(err)
		}
	}
}
