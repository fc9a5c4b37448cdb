package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"sync"
	"time"
)

const maxCachedCertificates = 1024

// authority signs for the hosts whose TLS the proxy ends. Its key never leaves
// memory, and only the sandbox trusts it.
type authority struct {
	key     *ecdsa.PrivateKey
	der     []byte
	root    func() (*x509.Certificate, error)
	hostKey func() (*ecdsa.PrivateKey, error)

	mu     sync.Mutex
	issued map[string]tls.Certificate
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func newAuthority() (*authority, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Cordon run " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &authority{
		key: key, der: der, hostKey: sync.OnceValues(newKey), issued: map[string]tls.Certificate{},
		root: sync.OnceValues(func() (*x509.Certificate, error) { return x509.ParseCertificate(der) }),
	}, nil
}

func (a *authority) issue(name string) (tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if certificate, ok := a.issued[name]; ok {
		return certificate, nil
	}
	root, err := a.root()
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := a.hostKey()
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Cordon"}},
		NotBefore: root.NotBefore, NotAfter: root.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if isLocalhost(name) {
		template.DNSNames, template.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}
	} else if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, root, key.Public(), a.key)
	if err != nil {
		return tls.Certificate{}, err
	}
	if len(a.issued) >= maxCachedCertificates {
		clear(a.issued)
	}
	a.issued[name] = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.issued[name], nil
}
