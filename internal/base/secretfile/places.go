package secretfile

import (
	"path/filepath"
	"strings"
)

// Places that hold credentials. Everything below a listed path counts too. Callers must not change the lists.
var (
	// Anywhere may start in any folder.
	Anywhere = []string{
		".env", ".envrc", ".ssh", ".aws", ".gnupg", ".netrc", ".pypirc", ".pgpass", ".git-credentials", ".vault-token",
		".htpasswd", ".my.cnf", ".s3cfg", ".password-store", ".kube/config", ".docker/config.json", ".dev.vars",
	}
	// AtHome start in the user's home folder, and so do BesideProgramsAtHome, which toolchains also need.
	AtHome = []string{
		".azure", ".kube", ".docker", ".pki", ".config/gcloud", ".config/gh", ".config/hub", ".config/rclone", ".config/op",
		".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".bash_history",
		".zsh_history", ".psql_history", ".mozilla", ".config/google-chrome", ".config/chromium", "library/keychains",
		".local/share/keyrings", ".oci", ".bitcoin", ".ethereum", ".config/github-copilot", ".config/doctl", ".config/glab-cli",
		".config/stripe", ".config/sops", ".boto",
	}
	BesideProgramsAtHome = []string{
		".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties", ".composer/auth.json",
		".cache/huggingface/token", ".terraform.d", ".fly", ".pulumi",
	}
	// OfSystem are absolute, and so are BesideSettingsOfSystem, most of whose files are no secret.
	OfSystem = []string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab", "/etc/ssl/private",
		"/etc/pki/tls/private", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/run/secrets", "/var/run/secrets",
	}
	BesideSettingsOfSystem = []string{"/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/kubernetes", "/etc/rancher"}
)

// Usual returns the few files in which most people's tokens stand as plain text.
func Usual(workspace, home string) []string {
	paths := []string{filepath.Join(workspace, ".env"), filepath.Join(workspace, ".env.local")}
	for _, name := range []string{".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".config/gh/hosts.yml"} {
		if filepath.IsAbs(home) {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	return paths
}

// toolFolders says what tools keep in folders of their own when those lie in a
// project, where they also hold what is meant to be shared. The first that fits counts.
var toolFolders = map[string][]struct {
	paths []string // "" is the whole folder
	kind  Kind
}{
	".aws":            {{[]string{"credentials", "sso", "cli"}, Whole}, {[]string{"config"}, Settings}},
	".azure":          {{[]string{"accesstokens.json", "msal_token_cache.json", "msal_token_cache.bin", "service_principal_entries.json"}, Whole}},
	".bundle":         {{[]string{"config"}, Settings}},
	".cargo":          {{[]string{"config", "config.toml"}, Settings}},
	".claude":         {{[]string{".credentials.json"}, Whole}, {[]string{"settings.json", "settings.local.json"}, Settings}},
	".codex":          {{[]string{"auth.json"}, Whole}, {[]string{"config.toml"}, Settings}},
	".config":         {{[]string{"gh/hosts.yml", "gcloud", "hub", "rclone", "op", "sops", "github-copilot", "doctl", "glab-cli", "stripe"}, Whole}},
	".docker":         {{[]string{"config.json"}, Whole}},
	".gemini":         {{[]string{"oauth_creds.json"}, Whole}, {[]string{"settings.json"}, Settings}},
	".gnupg":          {{[]string{"private-keys-v1.d", "secring.gpg"}, Whole}},
	".kube":           {{[]string{"config"}, Whole}},
	".m2":             {{[]string{"settings.xml", "settings-security.xml"}, Settings}},
	".mvn":            {{[]string{"settings.xml"}, Settings}},
	".password-store": {{[]string{""}, Whole}},
	".secrets":        {{[]string{""}, Whole}},
	".ssh":            {{[]string{""}, Suspect}},
	".vscode":         {{[]string{"sftp.json"}, Settings}},
}

// leadsToListed reports whether [kindOfPath] knows files below a folder of this name.
func leadsToListed(folder string) bool { return folder[0] == '.' && toolFolders[folder] != nil }

// kindOfPath says what a file is by the tool's folder that it lies in.
func kindOfPath(file string) Kind {
	dir, name := filepath.Split(strings.ToLower(file))
	if IsPublicName(name) || name == ".gitkeep" || name == ".gitignore" {
		return Ordinary
	}
	for rest, ok := dir+original(name), true; ok; {
		var folder string
		folder, rest, ok = strings.Cut(rest, "/")
		for _, entry := range toolFolders[folder] {
			for _, path := range entry.paths {
				if ok && (path == "" || strings.HasPrefix(rest+"/", path+"/") || rest == "."+path) { // the last for a swap file
					return entry.kind
				}
			}
		}
	}
	return Ordinary
}

// isOthersText reports whether a file lies among other people's packages, whose
// keys are for tests, or among translations, where "password" is a word.
func isOthersText(rel string) bool {
	for folder := range strings.SplitSeq(filepath.Dir(rel), "/") {
		if isOneOf(folder, "vendor", "bower_components", "dist-packages", "Pods", "_deps", "locales", "i18n",
			"translations") {
			return true
		}
	}
	return false
}

func isGitConfigName(name string) bool {
	if !strings.HasPrefix(name, "config") && !strings.HasPrefix(name, ".config") {
		return false // spares most files the cost of original
	}
	return isOneOf(strings.TrimPrefix(original(name), "."), " config config.worktree config.lock ")
}

// isGitData reports whether a folder in a git folder holds only what git makes, and much of it.
func isGitData(folder string) bool {
	return isOneOf(folder, "objects", "refs", "logs", "lfs", "rr-cache", "reftable", "annex")
}
