package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/contain/egress"
)

// Keys are an AWS identity, named as a credential_process prints it.
type Keys struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	// Expiration is zero if it is not known.
	Expiration time.Time
}

// KeySource returns the user's current keys.
type KeySource func(context.Context) (Keys, error)

// Bedrock is an egress.Signer. Its signatures hold for no other service.
type Bedrock struct {
	renewed[Keys]
	region string
	source KeySource
}

// NewBedrock returns a signer that asks source at the first request. region is for a host that names
// none. known holds the keys that are at hand already, which are masked from the start.
func NewBedrock(region string, known Keys, source KeySource) *Bedrock {
	b := &Bedrock{region: region, source: source}
	b.remember(known.AccessKeyID, known.SecretAccessKey, known.SessionToken)
	return b
}

// Sign implements egress.Signer.
func (b *Bedrock) Sign(r *http.Request, body []byte) error {
	keys, err := b.get(r.Context(), nil, func(ctx context.Context) (Keys, time.Time, error) {
		keys, err := b.source(ctx)
		if err == nil && (keys.AccessKeyID == "" || keys.SecretAccessKey == "") {
			err = errors.New("a key is missing")
		}
		b.remember(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
		return keys, cmp.Or(keys.Expiration, time.Now().Add(margin+time.Minute)), err
	})
	if err != nil {
		return fmt.Errorf("no AWS credentials (%v): %w", err, egress.ErrSignedOut)
	}
	sign(r, body, keys, cmp.Or(RegionOf(r.URL.Hostname()), b.region), "bedrock", time.Now())
	return nil
}

// RegionOf returns the region in the name of one of Bedrock's hosts, or "".
func RegionOf(host string) string {
	labels := strings.Split(host, ".")
	for i, label := range labels[:len(labels)-1] {
		if strings.HasPrefix(label, "bedrock") && strings.Contains(host, ".amazonaws.com") {
			return labels[i+1]
		}
	}
	return ""
}

// KeysFrom reads the keys that a helper prints, bare or under "Credentials" as STS gives them.
func KeysFrom(helper Helper) KeySource {
	return func(ctx context.Context) (Keys, error) {
		out, err := helper(ctx)
		if err != nil {
			return Keys{}, err
		}
		var printed struct {
			Keys
			Credentials Keys
		}
		if json.Unmarshal(out, &printed) != nil { // the error could quote a key
			return Keys{}, errors.New("the helper did not print them as JSON")
		}
		return cmp.Or(printed.Credentials, printed.Keys), nil
	}
}

// Profile holds the settings of one profile in AWS's shared files.
type Profile map[string]string

// ReadProfile reads a profile. A file that cannot be read adds nothing.
func ReadProfile(name, configFile, credentialsFile string) Profile {
	p := Profile{}
	if name == "default" {
		p.add(configFile, name)
	}
	p.add(configFile, "profile "+name)
	p.add(credentialsFile, name)
	return p
}

func (p Profile) add(file, section string) {
	content, _ := os.ReadFile(file)
	inSection, nested := false, false
	for line := range strings.Lines(string(content)) {
		trimmed := strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(trimmed, "["); ok {
			header, _, _ = strings.Cut(header, "]")
			inSection, nested = strings.Join(strings.Fields(header), " ") == section, false
			continue
		}
		key, value, ok := strings.Cut(trimmed, "=")
		if !inSection || !ok || strings.ContainsAny(trimmed[:1], "#;") || nested && line[0] <= ' ' {
			continue
		}
		value, _, _ = strings.Cut(value, " #")
		value = strings.TrimSpace(value)
		p[strings.ToLower(strings.TrimSpace(key))], nested = value, value == ""
	}
}

// Keys returns the profile's own keys. It has none if it assumes a role or signs in: its identity is then another.
func (p Profile) Keys() Keys {
	if cmp.Or(p["role_arn"], p["sso_session"], p["sso_start_url"]) != "" {
		return Keys{}
	}
	return Keys{AccessKeyID: p["aws_access_key_id"], SecretAccessKey: p["aws_secret_access_key"], SessionToken: p["aws_session_token"]}
}
