package gitsettings

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/contain/git/gitconfig"
)

// Lists of keys, for [Setting.HasKey].
var (
	// FileKeys name a file that git reads.
	FileKeys = []string{
		"core.excludesfile", "core.attributesfile", "commit.template", "mailmap.file", "blame.ignorerevsfile", "diff.orderfile",
		"format.signaturefile", "fsck.skiplist", "fetch.*.skiplist", "receive.*.skiplist", "gpg.*.allowedsignersfile",
		"gpg.*.revocationfile",
	}
	// FolderKeys name a folder of hooks.
	FolderKeys = []string{"core.hookspath", "init.templatedir"}
	// CommandKeys hold a command line. An alias does if it starts with "!".
	CommandKeys = []string{
		"alias", "filter.*.clean", "filter.*.smudge", "filter.*.process", "merge.*.driver", "diff.*.command", "diff.*.textconv",
		"diff.external", "core.editor", "core.pager", "sequence.editor", "pager", "interactive.difffilter", "difftool.*.cmd",
		"difftool.*.path", "mergetool.*.cmd", "mergetool.*.path", "trailer.*.cmd", "trailer.*.command", "hook.*.command",
	}
	// AuthorKeys say in whose name a commit is made, and whether it is signed.
	AuthorKeys = []string{
		"user.name", "user.email", "user.signingkey", "author.name", "author.email", "committer.name", "committer.email",
		"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "gpg.format",
	}

	// outsideKeys give credentials, or name something that a sandbox cannot reach. None changes a command's result.
	outsideKeys = []string{
		"credential", "core.askpass", "core.sshcommand", "core.gitproxy", "core.fsmonitor", "remote.*.proxy", "maintenance.repo",
		"trace2", "http.*.extraheader", "http.*.cookiefile", "http.*.proxy", "http.*.sslkey", "http.*.sslcert", "http.*.sslcainfo",
		"http.*.sslcapath", "http.*.pinnedpubkey", "http.*.proxysslkey", "http.*.proxysslcert", "http.*.proxysslcainfo",
		"gpg.*.defaultkeycommand",
	}
)

// Portable returns the form of s that may go into a sandbox, if ok. leftOut describes what was dropped
// or changed, and holds no secret.
func (c *Config) Portable(s Setting) (e gitconfig.Entry, ok bool, leftOut string) {
	e, name := s.Entry, s.Section+"."+s.Name
	if s.Section == "url" {
		e.Subsection = withoutLogin(e.Subsection)
	}
	switch {
	case s.HasKey(outsideKeys...):
		return e, false, name
	case s.HasKey("user.signingkey"): // a public key or its name, which looks random
		if strings.Contains(e.Value, "PRIVATE KEY") {
			return e, false, name
		}
	case s.HasKey(FileKeys...), s.HasKey(FolderKeys...):
		e.Value = c.ExpandHome(e.Value)
	case s.HasKey(AuthorKeys...):
	case HoldsSecret(e.Subsection):
		return e, false, name
	case s.HasKey(CommandKeys...) && HoldsSecret(e.Value):
		// Without the command, git would quietly merge or commit in another way.
		e.Value = "echo 'cordon: this " + name + " command seems to hold a secret, so it cannot run in the sandbox' >&2; false"
		if s.Section == "alias" {
			e.Value = "!" + e.Value
		}
		return e, true, name
	case !s.HasKey(CommandKeys...) && (HoldsSecret(e.Value) || namesSecret(e.Name) && !isBoolean(s)):
		return e, false, name
	case e.Subsection != s.Subsection:
		return e, true, "the login in " + name
	}
	return e, true, ""
}

// IsForAccess reports whether s's key is for a credential or for reaching something outside. Users do
// not expect such a setting in a sandbox.
func (s Setting) IsForAccess() bool { return s.HasKey(outsideKeys...) || namesSecret(s.Name) }

func withoutLogin(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.HasPrefix(scheme, "http") {
		return scheme + "://" + rest[at+1:]
	}
	return address
}

// HoldsLogin reports whether text has a web address with a user name or password.
func HoldsLogin(text string) bool {
	for _, rest := range strings.Split(text, "://")[1:] {
		if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") && !strings.HasPrefix(host, "git@") {
			return true
		}
	}
	return false
}

func isBoolean(s Setting) bool { return !s.IsTrue() || s.Bare || s.Value == "true" }

var secretName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`token|passw|passphrase|secret|credential|cookie|(key|pass|pwd|auth|authorization|webhook)$|^(pat|pw)$`)
})

func namesSecret(name string) bool {
	return secretName().MatchString(name) && name != "singlekey" && name != "smtpauth"
}

// secretPlaces matches any literal value, even a weak one, where a secret would stand. A variable or a
// command substitution does not match.
var secretPlaces = sync.OnceValue(func() *regexp.Regexp {
	const value = `["']?[^\s"'$` + "`]"
	return regexp.MustCompile(`(?i)https?://[^/\s]+@|://[^\s:/]*:[^\s@]+@|private key` +
		`|(token|passw(or)?d|passphrase|secret|api[_-]?key|_key|_pass)["']?\s*[=:]\s*` + value +
		`|(-(token|passw(or)?d|passphrase|secret|api-?key)|bearer|authorization:\s*\w+|sshpass\s+-p|openssl\s.*\s-k)\s+` + value +
		`|\bpass:` + value + `|curl\s.*(-u|--user)\s*\S+:` + value)
})

// HoldsSecret reports whether a setting's value or a script seems to hold a secret.
func HoldsSecret(text string) bool {
	if secretPlaces().MatchString(text) {
		return true
	}
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	long := false
	for run := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !strings.ContainsRune(digits+letters, r) }) {
		if len(run) >= 20 && strings.ContainsAny(run, digits) && strings.ContainsAny(run, letters) {
			return true
		}
		long = long || len(run) >= 16
	}
	return long && len(secret.Find(text)) > 0
}
