package egress

import (
	"bytes"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/environ"
	"github.com/cordon/cordon/internal/base/safefile"
)

const maxBundle = 16 << 20

var (
	// bundleVariables name a file that replaces a program's trusted roots.
	bundleVariables = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
		"npm_config_cafile", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	}
	// extraVariables name a file that adds to them.
	extraVariables = []string{"NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "DENO_CERT"}
)

// RootFiles returns the files of certificates that env names, which the proxy trusts upstream.
func RootFiles(env []string) (files []string) {
	for _, name := range slices.Concat(bundleVariables, extraVariables) {
		for _, file := range []string{environ.Get(env, name), environ.Get(env, strings.ToUpper(name))} {
			if abs, err := filepath.Abs(file); file != "" && err == nil {
				files = append(files, abs)
			}
		}
	}
	return files
}

// Trust writes into dir the certificates that programs inside must trust: this
// run's authority, the company's and the system's. It returns the variables
// that make them do so, and writes no key.
func (p *Proxy) Trust(dir string) (env []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	ca, err := p.authority()
	if err != nil {
		return nil, fmt.Errorf("making this run's certificate authority: %w", err)
	}
	system, systemFile := systemRoots()
	extra := append(encodeCertificate(ca.root.Raw), companyRoots(p.config.Environ, systemFile, system)...)

	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, writeNew(path, content))
		return path
	}
	err = os.MkdirAll(dir, 0o700)
	extraFile, bundleFile := write("ca.pem", extra), write("bundle.pem", slices.Concat(extra, system))
	for _, name := range extraVariables {
		env = append(env, name+"="+extraFile)
	}
	for _, name := range bundleVariables {
		env = append(env, name+"="+bundleFile)
	}
	if hasJava(p.config.Environ) {
		store := newKeyStore(p.config.Environ, system)
		store.add(extra)
		option := `-Djavax.net.ssl.trustStore="` + write("truststore.jks", store.finish()) + `"`
		env = append(env, "JAVA_TOOL_OPTIONS="+option)
	}
	if err != nil {
		return nil, fmt.Errorf("writing the sandbox's certificates: %w", err)
	}
	return env, nil
}

// writeNew follows no link that an earlier run may have left at path.
func writeNew(path string, content []byte) error {
	os.Remove(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

func systemRoots() (bundle []byte, path string) {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle, err := os.ReadFile(path); err == nil {
			return bundle, path
		}
	}
	return nil, ""
}

// companyRoots returns the certificates that the user's variables name and the system's bundle lacks.
// A key in such a file is not copied. A file that cannot be read is skipped, as it is outside.
func companyRoots(env []string, systemFile string, system []byte) (roots []byte) {
	files := RootFiles(env)
	for _, dir := range filepath.SplitList(environ.Get(env, "SSL_CERT_DIR")) {
		if filepath.Clean(dir) != filepath.Dir(systemFile) {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	slices.Sort(files)
	seen := map[string]bool{}
	for _, file := range slices.Compact(files) {
		if file == "" || file == systemFile {
			continue
		}
		data, _ := safefile.Read(file, maxBundle)
		eachCertificate(bytes.TrimPrefix(data, system), func(der []byte) {
			if !seen[string(der)] {
				seen[string(der)] = true
				roots = append(roots, encodeCertificate(der)...)
			}
		})
	}
	return roots
}

func eachCertificate(bundle []byte, visit func(der []byte)) {
	for b, rest := pem.Decode(bundle); b != nil; b, rest = pem.Decode(rest) {
		if b.Type == "CERTIFICATE" {
			visit(b.Bytes)
		}
	}
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// clientTLS is how the proxy verifies the servers that it connects to.
func clientTLS(env []string) *tls.Config {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(companyRoots(env, "", nil))
	return &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
}

func hasJava(env []string) bool {
	return environ.Get(env, "JAVA_HOME") != "" || slices.ContainsFunc(filepath.SplitList(environ.Get(env, "PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, "java"))
		return err == nil
	})
}

// keyStore is a trust store in the JKS format: Java reads no PEM bundle.
type keyStore struct {
	data  []byte
	count int
}

// newKeyStore starts from Java's own store if that is in this format, or else from the system's bundle.
func newKeyStore(env []string, system []byte) *keyStore {
	const magicAndVersion, headerSize = "\xfe\xed\xfe\xed\x00\x00\x00\x02", 12
	paths := []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"}
	if home := environ.Get(env, "JAVA_HOME"); filepath.IsAbs(home) {
		paths = slices.Insert(paths, 0, filepath.Join(home, "lib", "security", "cacerts"))
	}
	for _, path := range paths {
		if data, _ := os.ReadFile(path); len(data) > headerSize+sha1.Size && bytes.HasPrefix(data, []byte(magicAndVersion)) {
			return &keyStore{data[:len(data)-sha1.Size], int(binary.BigEndian.Uint32(data[8:]))}
		}
	}
	k := &keyStore{data: []byte(magicAndVersion + "\x00\x00\x00\x00")} // finish fills in the count
	k.add(system)
	return k
}

func (k *keyStore) add(bundle []byte) {
	text := func(s string) { k.data = append(binary.BigEndian.AppendUint16(k.data, uint16(len(s))), s...) }
	eachCertificate(bundle, func(der []byte) {
		const trustedCertificate, created = 2, 0
		k.count++
		k.data = binary.BigEndian.AppendUint32(k.data, trustedCertificate)
		text("cordon-" + strconv.Itoa(k.count))
		k.data = binary.BigEndian.AppendUint64(k.data, created)
		text("X.509")
		k.data = append(binary.BigEndian.AppendUint32(k.data, uint32(len(der))), der...)
	})
}

// finish appends the format's checksum, keyed with Java's default password.
func (k *keyStore) finish() []byte {
	binary.BigEndian.PutUint32(k.data[8:], uint32(k.count))
	sum := sha1.New()
	for _, c := range []byte("changeit") {
		sum.Write([]byte{0, c})
	}
	sum.Write([]byte("Mighty Aphrodite"))
	sum.Write(k.data)
	return sum.Sum(k.data)
}
