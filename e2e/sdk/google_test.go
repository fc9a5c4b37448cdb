package sdk

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	//lint:ignore SA1019 it is what Google's SDK signs with, and so the reference
	"golang.org/x/oauth2/jws"

	"github.com/cordon/cordon/internal/contain/egress"
	"github.com/cordon/cordon/internal/contain/egress/cloud"
)

// The issuer checks the assertion with Google's own library.
func TestServiceAccount(t *testing.T) {
	const email = "agent@shop.example"
	known, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	other, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := jws.Decode(r.FormValue("assertion"))
		if err != nil || jws.Verify(r.FormValue("assertion"), &known.PublicKey) != nil || claims.Iss != email || claims.Aud != "http://"+r.Host {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		io.WriteString(w, `{"access_token": "granted", "expires_in": 3600}`)
	}))
	defer issuer.Close()
	for key, want := range map[*rsa.PrivateKey]error{known: nil, other: egress.ErrSignedOut} {
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		content, _ := json.Marshal(map[string]string{
			"type": "service_account", "client_email": email, "token_uri": issuer.URL, "private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
		})
		file := filepath.Join(t.TempDir(), "account.json")
		must(t, os.WriteFile(file, content, 0o600))
		if token, err := cloud.NewGoogle(file, nil).Token(t.Context(), issuer.Client().Transport, ""); !errors.Is(err, want) || err == nil && token != "granted" {
			t.Errorf("got %q and %v, want the error %v", token, err, want)
		}
	}
}
