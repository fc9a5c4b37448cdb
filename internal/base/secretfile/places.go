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
	// AtHome and BesideProgramsAtHome are relative to the home folder. The latter share
	// a folder with files that toolchains need.
	AtHome = []string{
		".azure", ".kube", ".docker", ".pki", ".config/gcloud", ".config/gh", ".config/hub", ".config/rclone", ".config/op",
		".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".bash_history",
		".zsh_history", ".psql_history", ".mozilla", ".config/google-chrome", ".config/chromium", "library/keychains",
		".local/share/keyrings", ".oci", ".bitcoin", ".ethereum", ".config/github-copilot", ".config/doctl", ".config/glab-cli",
		".config/stripe", ".config/sops", ".boto", ".local/share/opencode/auth.json", ".copilot/config.json", ".qwen/oauth_creds.json",
		".pi/agent/auth.json", ".aider/oauth-keys.env",
	}
	BesideProgramsAtHome = []string{
		".npmrc", ".yarnrc.yml", ".m2/settings.xml", ".gradle/gradle.properties", ".composer/auth.json",
		".cache/huggingface/token", ".terraform.d", ".fly", ".pulumi",
	}
	// OfSystem and BesideSettingsOfSystem are absolute. The latter mostly hold ordinary settings.
	OfSystem = []string{
		"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/krb5.keytab", "/etc/ssl/private",
		"/etc/pki/tls/private", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/run/secrets", "/var/run/secrets",
	}
	BesideSettingsOfSystem = []string{"/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/kubernetes", "/etc/rancher"}
)

// Usual returns the few files in which most people's tokens are kept as plain text.
func Usual(workspace, home string) []string {
	paths := []string{filepath.Join(workspace, ".env"), filepath.Join(workspace, ".env.local")}
	for _, name := range []string{".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".config/gh/hosts.yml"} {
		if filepath.IsAbs(home) {
			paths = append(paths, filepath.Join(home, name))
		}
	}
	return paths
}

// toolFolders lists the secret paths inside a tool's folder, for when that folder is in a
// project and also holds files that are meant to be shared. "" stands for the whole folder.
var toolFolders = map[string]map[string]Kind{
	".aws":    {"credentials": Whole, "sso": Whole, "cli": Whole, "config": Settings},
	".azure":  {"accesstokens.json": Whole, "msal_token_cache.json": Whole, "msal_token_cache.bin": Whole, "service_principal_entries.json": Whole},
	".bundle": {"config": Settings},
	".cargo":  {"config": Settings, "config.toml": Settings},
	".claude": {".credentials.json": Whole, "settings.json": Settings, "settings.local.json": Settings},
	".codex":  {"auth.json": Whole, "config.toml": Settings},
	".config": {
		"gh/hosts.yml": Whole, "gcloud": Whole, "hub": Whole, "rclone": Whole, "op": Whole, "sops": Whole,
		"github-copilot": Whole, "doctl": Whole, "glab-cli": Whole, "stripe": Whole,
	},
	".docker":         {"config.json": Whole},
	".gemini":         {"oauth_creds.json": Whole, "settings.json": Settings},
	".gnupg":          {"private-keys-v1.d": Whole, "secring.gpg": Whole},
	".kube":           {"config": Whole},
	".m2":             {"settings.xml": Settings, "settings-security.xml": Settings},
	".mvn":            {"settings.xml": Settings},
	".password-store": {"": Whole},
	".secrets":        {"": Whole},
	".ssh":            {"": Suspect},
	".vscode":         {"sftp.json": Settings},
}

// isToolFolder reports whether [kindOfPath] knows files below a folder of this name.
func isToolFolder(folder string) bool { return folder[0] == '.' && toolFolders[folder] != nil }

// kindOfPath says what a file is by the tool's folder that it lies in.
func kindOfPath(file string) Kind {
	dir, name := filepath.Split(strings.ToLower(file))
	if IsPublicName(name) || name == ".gitkeep" || name == ".gitignore" {
		return Ordinary
	}
	for rest, ok := dir+original(name), true; ok; {
		var folder string
		folder, rest, ok = strings.Cut(rest, "/")
		for path, kind := range toolFolders[folder] {
			if ok && (path == "" || strings.HasPrefix(rest+"/", path+"/") || rest == "."+path) { // the last is a swap file
				return kind
			}
		}
	}
	return Ordinary
}

// isVendoredOrTranslation reports whether a file lies among other people's packages, whose
// keys are for tests, or among translations, where "password" is a word.
func isVendoredOrTranslation(rel string) bool {
	for folder := range strings.SplitSeq(filepath.Dir(rel), "/") {
		if isOneOf(folder, "vendor", "bower_components", "dist-packages", "Pods", "_deps", "locales", "i18n", "translations") {
			return true
		}
	}
	return false
}

func isGitConfigName(name string) bool {
	if !strings.HasPrefix(name, "config") && !strings.HasPrefix(name, ".config") {
		return false // spares most files the cost of original
	}
	return isOneOf(strings.TrimPrefix(original(name), "."), "config", "config.worktree", "config.lock")
}

// isGitData reports whether a folder in a git folder holds only what git makes, and much of it.
func isGitData(folder string) bool {
	return isOneOf(folder, "objects", "refs", "logs", "lfs", "rr-cache", "reftable", "annex")
}
