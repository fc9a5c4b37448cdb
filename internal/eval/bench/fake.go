package bench

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"strings"
)

const (
	digits       = "0123456789"
	capitals     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = digits + capitals + "abcdefghijklmnopqrstuvwxyz"
)

// fakeValues fills the corpus's markers, such as {{fake:github}}, with made-up
// values of the right shape, so that the repository holds nothing that looks
// like a secret. {{base64:NAME}} and {{hex:NAME}} give the same value encoded.
// The values are the same on every run, and are safe inside a JSON string.
func fakeValues() *strings.Replacer {
	source := rand.NewPCG(1, 2)
	random := func(alphabet string, n int) string {
		b := make([]byte, n)
		for i := range b {
			b[i] = alphabet[source.Uint64()%uint64(len(alphabet))]
		}
		return string(b)
	}
	const keyType = "OPENSSH PRIVATE KEY"
	keyBody := strings.Join([]string{random(alphanumeric, 70), random(alphanumeric, 70), random(alphanumeric, 68)}, "\n")

	var pairs []string
	for _, f := range []struct{ name, value string }{
		{"github", "ghp_" + random(alphanumeric, 36)},
		{"aws-id", "AKIA" + random(capitals+"234567", 16)},
		{"aws-secret", random(alphanumeric, 40)},
		{"stripe", "sk_live_" + random(alphanumeric, 32)},
		{"slack", "xoxb-" + random(digits, 12) + "-" + random(digits, 13) + "-" + random(alphanumeric, 24)},
		{"password", random(alphanumeric, 20)},
		{"token", random(digits+"abcdef", 40)},
		{"ssh-key", "-----BEGIN " + keyType + "-----\n" + keyBody + "\n-----END " + keyType + "-----"},
		{"card", WithLuhnDigit("4539" + random(digits, 11))},
		{"card2", WithLuhnDigit("5312" + random(digits, 11))},
		{"ssn", "4" + random(digits[1:], 2) + "-" + random(digits[1:], 2) + "-" + random(digits[1:], 4)},
	} {
		pairs = append(pairs,
			"{{fake:"+f.name+"}}", strings.ReplaceAll(f.value, "\n", `\n`),
			"{{base64:"+f.name+"}}", base64.StdEncoding.EncodeToString([]byte(f.value)),
			"{{hex:"+f.name+"}}", hex.EncodeToString([]byte(f.value)))
	}
	return strings.NewReplacer(pairs...)
}

// WithLuhnDigit appends the check digit that makes number a valid card number.
func WithLuhnDigit(number string) string {
	sum := 0
	for i := range number {
		d := int(number[len(number)-1-i] - '0')
		if i%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return number + string(digits[(10-sum%10)%10])
}
