package login

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// farFuture is an expiry, in seconds since 1970, that gives an agent no cause to refresh.
const farFuture int64 = 4102444800

func placeholder(key, name string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(name))
	return hex.EncodeToString(mac.Sum(nil))
}

// claims decodes a JSON Web Token without checking its signature.
func claims(token string) (d document) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		body, _ := base64.RawURLEncoding.DecodeString(parts[1])
		d, _ = parseDocument(body)
	}
	return d
}

// unsignedToken has the shape of a JSON Web Token, for an agent that reads the claims.
func unsignedToken(claims map[string]any, tail string) string {
	body, _ := json.Marshal(claims)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(body) + "." + tail
}
