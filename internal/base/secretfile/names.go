package secretfile

import (
	"path"
	"slices"
	"strings"
)

// A nameInfo is what a file's name says of it.
type nameInfo struct {
	kind Kind
	// ambiguous is set if most files of the name hold no secret, so that only their content tells.
	ambiguous bool
}

var byName = tableOf(map[nameInfo][]string{
	{Env, false}: {".env", ".dev.vars", ".flaskenv", ".secrets"},
	{Whole, false}: {
		".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".vault-token", ".htpasswd", ".my.cnf", ".mylogin.cnf",
		".s3cfg", ".boto", ".dockercfg", ".vault_pass", ".vault-pass", ".vault_password", ".vault_pass.txt", ".smbcredentials",
		"rclone.conf", "kubeconfig", "application_default_credentials.json",
	},
	{Settings, false}: {".envrc"},
	{Settings, true}: {
		".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", ".mcp.json", "mcp.json", "mcp_config.json",
		".claude.json", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".gitconfig", ".lfsconfig", ".terraformrc",
		"terraform.rc", "pip.conf", "pip.ini", "uv.toml", "auth.toml", "nuget.config", "gradle.properties", "local.properties",
		"key.properties", "keystore.properties", "signing.properties", "sentry.properties", ".sentryclirc", "local.settings.json",
		"wp-config.php", "mise.local.toml", ".mise.local.toml", ".databrickscfg", ".gemrc", ".condarc", ".wgetrc", ".curlrc",
		"database.yml", "local_settings.py", "settings_local.py", "appsettings.development.json", "appsettings.local.json",
		"launch.json", "application-local.yml", "application-local.yaml", "application-local.properties",
		"docker-compose.override.yml", "docker-compose.override.yaml", "compose.override.yml", "compose.override.yaml",
	},
	{Suspect, true}: {"auth.json", "token.json"},
	// Every Android project has this one, with the same password.
	{Ordinary, true}: {"debug.keystore"},
})

var byEnding = tableOf(map[nameInfo][]string{
	{Env, false}:      {".env"},
	{Whole, false}:    {".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk", ".tfstate", ".ovpn", ".keytab", ".kubeconfig"},
	{Settings, false}: {".tfvars"},
	{Settings, true}:  {".tfbackend", ".pkrvars"},
	{Suspect, false}:  {".key", ".p8", ".pk8"},
	{Suspect, true}:   {".pem", ".der", ".asc", ".priv", ".private", ".pkcs8", ".crt", ".jwk"},
})

func tableOf(lists map[nameInfo][]string) map[string]nameInfo {
	table := map[string]nameInfo{}
	for t, names := range lists {
		for _, name := range names {
			table[name] = t
		}
	}
	return table
}

// IsCredentialName reports whether most files of this name hold a secret.
func IsCredentialName(name string) bool {
	t := infoOfAnyCopy(name)
	return t.kind != Ordinary && !t.ambiguous
}

// IsPublicName reports whether a lower-case name is that of an example or a public key, wherever it lies.
func IsPublicName(name string) bool {
	if strings.HasSuffix(name, ".pub") || name == "known_hosts" || containsAny(name, "example", "sample", "template") {
		return true
	}
	_, endings, _ := strings.Cut(name, ".")
	return slices.ContainsFunc(strings.FieldsFunc(endings, func(r rune) bool { return r == '.' || r == '-' || r == '_' }), func(word string) bool {
		return slices.Contains(exampleWords, word)
	})
}

var exampleWords = []string{"example", "sample", "template", "tpl", "dist", "defaults", "schema"}

// Examples returns where the examples of an [Env] file would be.
func Examples(file string) (paths []string) {
	for _, word := range exampleWords {
		paths = append(paths, path.Dir(file)+"/.env."+word, file+"."+word)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func kindOfName(name string) Kind { return infoOfAnyCopy(name).kind }

// infoOfAnyCopy takes a backup or a swap file for the file itself.
func infoOfAnyCopy(name string) nameInfo {
	name = strings.ToLower(name)
	first := original(name)
	t := infoOf(first)
	if t.kind == Ordinary && first != name && first[0] == '.' { // editors put a dot before a name that has none
		t = infoOf(first[1:])
	}
	if t.kind != Ordinary && IsPublicName(name) {
		return nameInfo{}
	}
	return t
}

// infoOf is asked about every file of a workspace, so most names must cost it little.
func infoOf(name string) nameInfo {
	if t, ok := byName[name]; ok {
		return t
	}
	ending := path.Ext(name)
	stem := name[:len(name)-len(ending)]
	switch {
	case name == "":
		return nameInfo{}
	case name[0] == '.' && (extends(name, ".env") || extends(name, ".dev.vars")):
		return nameInfo{Env, false}
	case name[0] == '.' && extends(name, ".envrc"), strings.HasSuffix(stem, ".tfvars") && ending == ".json":
		return nameInfo{Settings, false}
	case (stem == "env" || strings.HasSuffix(stem, ".env")) && isOneOf(ending, ".local", ".dev", ".development", ".staging", ".prod", ".production", ".secret"):
		return nameInfo{Env, false}
	case ending == ".pem":
		return nameInfo{Suspect, stem == "ca" || containsAny(stem, "cert", "chain", "pub", "csr", "crt", "bundle")}
	}
	if t, ok := byEnding[ending]; ok {
		return t
	}
	if strings.HasPrefix(name, "id_") && containsAny(name, "rsa", "dsa", "ed25519", "*") {
		return nameInfo{Suspect, false}
	}
	if stem == "" {
		stem, ending = name, ""
	}
	switch ending {
	case "", ".json", ".yaml", ".yml", ".toml", ".ini", ".csv", ".txt":
		return infoOfData(strings.TrimPrefix(stem, "."), ending)
	}
	return nameInfo{}
}

// infoOfData judges a file that is no program's source.
func infoOfData(stem, ending string) nameInfo {
	isNamed := isOneOf(stem, "credentials", "secrets", "_netrc", "kubeconfig") || containsAny(stem, "service-account", "service_account", "client_secret")
	switch {
	case isNamed && ending == "": // which may be a program
		return nameInfo{Suspect, false}
	case isNamed && (ending == ".csv" || ending == ".txt" || stem == "kubeconfig"):
		return nameInfo{Whole, false}
	case isNamed:
		return nameInfo{Settings, false}
	case stem == "credentials.tfrc", ending == ".csv" && (strings.HasSuffix(stem, "accesskeys") || strings.HasSuffix(stem, "_credentials")):
		return nameInfo{Whole, false}
	case containsAny(stem, "key", "rsa", "ed25519", "secret", "cred", "adminsdk", "serviceaccount"):
		return nameInfo{Suspect, true}
	}
	return nameInfo{}
}

// mayBeKey reports whether a private key could well have this name, though it does not say so.
func mayBeKey(name string) bool {
	ending := path.Ext(name)
	return ending == "" || ending == name || ending == ".json" || ending == ".txt"
}

// original strips the marks of a backup or a swap file from a lower-case name.
func original(name string) string {
	for name != "" {
		shorter := strings.TrimRight(name, "~")
		if name[len(name)-1] == '#' {
			shorter = strings.Trim(name, "#")
		} else if i := strings.LastIndexAny(shorter, ".-_ "); i > 0 && isCopyMark(shorter[i+1:]) {
			shorter = shorter[:i]
		}
		if shorter == name || shorter == "" {
			break
		}
		name = shorter
	}
	return name
}

func isCopyMark(word string) bool {
	switch word {
	case "bak", "bk", "bkp", "backup", "old", "orig", "original", "save", "saved", "copy", "tmp", "rej", "swp", "swo", "swn", "un", "kate":
		return true
	}
	return strings.Trim(word, "0123456789()~") == ""
}

// extends reports whether name is base with a further part, as in .env.local and .env-local.
func extends(name, base string) bool {
	return len(name) > len(base) && strings.HasPrefix(name, base) && strings.IndexByte(".-_ ", name[len(base)]) >= 0
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func isOneOf(word string, list ...string) bool { return slices.Contains(list, word) }
