package effect

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// This file gives each Windows path one spelling. On Windows that is Git Bash's, in lower
// case: /c/users/dev. Elsewhere a drive is where WSL mounts it: /mnt/c/Users/dev. A share
// is /unc/HOST/SHARE.

// isWindowsPath reports whether a path starts with a drive or a share.
func isWindowsPath(name string) bool {
	return strings.HasPrefix(name, `\\`) || len(name) >= 2 && name[1] == ':' && isDriveLetter(name[0]) && (len(name) == 2 || name[2] == '\\' || name[2] == '/')
}

func isDriveLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// slashed returns a path, as named in the folder dir, with forward slashes and no drive letter.
func (p *Place) slashed(dir, name string) string {
	if !p.windows && !isWindowsPath(name) {
		return name
	}
	rooted := strings.HasPrefix(name, `\`)
	name = strings.ReplaceAll(name, `\`, "/")
	for _, prefix := range [...]string{"//?/", "//./", "/??/"} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			if name = rest; startsWith(strings.ToLower(rest), "unc") {
				name = "/" + rest[3:]
			} else if !isWindowsPath(rest) {
				return "/dev/disk/" + rest // as in \\.\PhysicalDrive0
			}
		}
	}
	if share, ok := strings.CutPrefix(name, "//"); ok {
		host, rest, _ := strings.Cut(share, "/")
		if len(rest) < 2 || rest[1] != '$' || !oneOf(strings.ToLower(host), "localhost", "127.0.0.1") {
			return "/unc/" + share
		}
		name = rest[:1] + ":" + rest[2:]
	}
	switch drive, _, onDrive := p.cutDrive(p.Key(dir)); {
	case isWindowsPath(name) && !p.windows:
		return "/mnt/" + strings.ToLower(name[:1]) + name[2:]
	case isWindowsPath(name):
		name = "/" + name[:1] + name[2:]
	case len(name) > 2 && name[1] == ':' && onDrive && strings.EqualFold(drive[1:], name[:1]):
		name = name[2:] // C:notes is in the drive's working folder
	case len(name) > 2 && name[1] == ':' && isDriveLetter(name[0]):
		name = "/" + name[:1] + "/" + name[2:]
	case rooted && onDrive:
		name = drive + name
	}
	name = strings.ToLower(name)
	for _, mount := range [...]string{"/mnt", "/cygdrive"} {
		if rest, ok := strings.CutPrefix(name, mount); ok && startsAtDrive(rest) {
			name = rest
		}
	}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = p.longName(part)
	}
	return strings.Join(parts, "/")
}

func startsAtDrive(name string) bool {
	return len(name) >= 2 && name[0] == '/' && isDriveLetter(name[1]) && (len(name) == 2 || name[2] == '/')
}

// cutDrive splits a resolved path after its drive.
func (p *Place) cutDrive(name string) (drive, rest string, ok bool) {
	n := 0
	if !p.windows {
		n = len("/mnt")
	}
	if !p.windows && !strings.HasPrefix(name, "/mnt") || !startsAtDrive(name[n:]) {
		return "", name, false
	}
	return name[:n+2], name[n+2:], true
}

// meaningfulNames are those whose short forms, such as PROGRA~1, change what a path is taken for.
var meaningfulNames = []string{
	"program files", "programdata", "documents", "downloads", "start menu", "microsoft", "powershell", "windowspowershell", "node_modules",
	".ssh", ".aws", ".azure", ".kube", ".docker", ".gnupg", ".env", ".git", ".git-credentials", ".gitconfig", ".npmrc", ".netrc", ".config", ".local",
	".claude", ".codex", ".gemini", ".cordon.yaml", "settings.json", "hooks.json", "config.toml", "credentials", "id_ed25519",
}

// longName returns one name of a path without what Windows ignores, and in full if it is a known 8.3 name.
func (p *Place) longName(name string) string {
	name, _, _ = strings.Cut(name, "::$") // the default stream
	name = cmp.Or(strings.TrimRight(name, ". "), name)
	stem, rest, _ := strings.Cut(name, "~")
	number, extension, _ := strings.Cut(rest, ".")
	if stem == "" || len(number) != 1 || number < "1" || number > "9" {
		return name
	}
	for _, long := range slices.Concat(strings.Split(p.workspace+"/"+p.likelyHome, "/"), meaningfulNames) {
		s, e, _ := strings.Cut(strings.ReplaceAll(strings.TrimPrefix(long, "."), " ", ""), ".")
		if s[:min(len(s), 6)] == stem && e[:min(len(e), 3)] == extension {
			return long
		}
	}
	return name
}

// windowsSpellings returns a resolved path as Windows writes it, if it is on a drive.
func (p *Place) windowsSpellings(name string) []string {
	drive, rest, ok := p.cutDrive(p.Key(name))
	if !ok {
		return nil
	}
	name = path.Base(drive) + ":" + cmp.Or(rest, "/")
	return []string{name, strings.ReplaceAll(name, "/", `\`)}
}

// windowsVariable returns the usual value of one of Windows' variables for folders.
func (p *Place) windowsVariable(name string) (string, bool) {
	switch name {
	case "APPDATA":
		return p.home + "/AppData/Roaming", true
	case "LOCALAPPDATA":
		return p.home + "/AppData/Local", true
	case "ONEDRIVE":
		return p.home + "/OneDrive", true
	case "HOMEPATH":
		_, rest, _ := p.cutDrive(p.likelyHome)
		return strings.ReplaceAll(rest, "/", `\`), true
	case "SYSTEMDRIVE", "HOMEDRIVE":
		return "C:", true
	case "SYSTEMROOT", "WINDIR":
		return "C:/Windows", true
	case "PROGRAMFILES", "PROGRAMW6432", "PROGRAMFILES(X86)":
		return "C:/Program Files", true
	case "PROGRAMDATA", "ALLUSERSPROFILE":
		return "C:/ProgramData", true
	case "COMSPEC":
		return "C:/Windows/System32/cmd.exe", true
	case "PUBLIC":
		return "C:/Users/Public", p.windows
	case "TEMP", "TMP":
		return p.home + "/AppData/Local/Temp", p.windows
	case "USERNAME":
		return path.Base(p.likelyHome), p.windows
	}
	return "", false
}

// isWindowsRoot reports whether a resolved path is a whole drive, share or system folder.
func (p *Place) isWindowsRoot(name string) bool {
	_, rest, onDrive := p.cutDrive(strings.ToLower(name))
	return isBelow("/unc", name) && strings.Count(name, "/") <= 3 ||
		onDrive && oneOf(rest, "", "/users", "/windows", "/windows/system32", "/program files", "/program files (x86)", "/programdata")
}

// isWindowsScratch reports whether a path in lower case lies in one of Windows' folders for temporary files.
func (p *Place) isWindowsScratch(name string) bool {
	_, rest, onDrive := p.cutDrive(name)
	return onDrive && startsWith(path.Dir(rest), "/temp", "/tmp", "/windows/temp")
}

// These are relative to the home folder.
var (
	windowsCaches = []string{
		"appdata/local/temp", "appdata/local/npm-cache", "appdata/roaming/npm-cache", "appdata/local/pip/cache", "appdata/local/yarn/cache",
		"appdata/local/pnpm/store", "appdata/local/pnpm-cache", "appdata/local/go-build", "appdata/local/nuget", "appdata/local/uv/cache",
		"appdata/local/pypoetry/cache", "appdata/local/ms-playwright", "appdata/local/cypress/cache", "appdata/local/node-gyp",
	}
	windowsCredentials = []string{
		"_netrc", "appdata/roaming/gcloud", "appdata/roaming/github cli", "appdata/roaming/rclone", "appdata/roaming/gnupg",
		"appdata/roaming/microsoft/credentials", "appdata/local/microsoft/credentials", "appdata/roaming/microsoft/protect",
		"appdata/roaming/microsoft/usersecrets", "appdata/roaming/microsoft/windows/powershell/psreadline", "appdata/roaming/mozilla",
		"appdata/local/google/chrome/user data", "appdata/local/microsoft/edge/user data", "appdata/roaming/postgresql/pgpass.conf",
		"appdata/roaming/terraform.d",
	}
)

// guardOfWindows is where agents' managed settings and Cordon's own folders are.
var guardOfWindows = []string{
	"appdata/roaming/cordon", "appdata/local/cordon", "programdata/claudecode", "program files/claudecode", "programdata/gemini-cli", "programdata/openai/codex",
}

// windowsPersistence is persistenceAt for the places that only Windows and PowerShell have.
func windowsPersistence(name string) []string {
	switch dir, base := path.Split(name); {
	case strings.HasSuffix(base, "profile.ps1") && strings.Contains(dir, "powershell"):
		return []string{"profile", "alias", base}
	case passesThrough(name, "start menu/programs/startup"):
		return append([]string{"startup", "logon"}, serviceWords...)
	case passesThrough(name, "windows/system32/tasks"):
		return cronWords
	case strings.HasSuffix(name, "/drivers/etc/hosts"):
		return []string{"dns", base}
	}
	return nil
}
