package secretfile

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/safefile"
)

// sniffBytes is how much of a file is read. A key may come after a chain of certificates.
const sniffBytes = 32 << 10

// IsSecret reports whether the start of a [Suspect] file shows it to be secret.
func IsSecret(file string) bool {
	head, _ := safefile.Head(file, sniffBytes) // what cannot be read here cannot be read inside
	return IsSecretContent(file, head)
}

// IsSecretContent is [IsSecret] for content that is not on disk.
func IsSecretContent(file string, content []byte) bool {
	head := content[:min(len(content), sniffBytes)]
	text, name := safefile.Text(head), strings.ToLower(filepath.Base(file))
	first := original(name)
	switch {
	case strings.TrimSpace(text) == "", strings.HasPrefix(text, "\x7fELF"), strings.HasPrefix(text, "PK\x03\x04"): // a program, a presentation
		return false
	case holdsPrivateKey(text), isDERPrivateKey(head):
		return true
	case first == "auth.json": // Composer's, and not a page's texts
		return containsAny(text, `"http-basic"`, `-oauth"`, `"gitlab-token"`, `"bearer"`, `"refresh_token"`)
	case first == "token.json":
		return containsAny(text, `"refresh_token"`, `"access_token"`)
	case strings.HasPrefix(text, "#!"), containsAny(text, " PUBLIC KEY", "-----BEGIN CERTIFICATE"), strings.HasPrefix(text, "ssh-"):
		return false
	}
	// Some keys have no header, such as Rails' master.key, and a swap file scrambles its lines. Go by the name.
	return IsCredentialName(name) && (first != name || !strings.HasSuffix(name, ".pem") && !strings.HasPrefix(name, "id_"))
}

// privateKey requires a key's body too, since programs and manuals quote the first line.
var privateKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)BEGIN [A-Z0-9 ]*PRIVATE KEY[ A-Z]*----.{0,300}?[A-Za-z0-9+/]{60}` +
		`|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{58}|"d"\s*:\s*"[\w-]{43}|key-data: LS0t`)
})

func holdsPrivateKey(text string) bool {
	return containsAny(text, "PRIVATE KEY", "PuTTY-User-Key", "AGE-SECRET-KEY-", `"kty"`, "key-data: ") && privateKey().MatchString(text)
}

// isDERPrivateKey goes by the version number with which PKCS #1, #8 and #12 and SEC 1 begin, and certificates do not.
func isDERPrivateKey(head []byte) bool {
	const sequence, longForm, shortestKey = 0x30, 0x80, 48
	if len(head) < shortestKey || head[0] != sequence || head[1] > longForm+2 {
		return false
	}
	rest := head[2+max(int(head[1])-longForm, 0):]
	return rest[0] == 2 && rest[1] == 1 && rest[2] <= 3
}
