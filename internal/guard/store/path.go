package store

import (
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/redact"
)

// StoredPath returns a workspace's path without the secrets in it. It takes no
// key, so that whoever knows the path can search for it.
func StoredPath(path string) string {
	path = clean(path)
	if path == "" {
		return ""
	}
	for _, f := range slices.Backward(secret.Find(path)) {
		path = path[:f.Start] + redact.Label(f) + path[f.End:]
	}
	return path
}

// RealPath returns the folder that a stored workspace stands for: one at or above
// near, or else, if onThisMachine, one that is there. Failing that, it returns stored.
func RealPath(stored, near string, onThisMachine bool) string {
	if !strings.Contains(stored, "REDACTED_") {
		return stored
	}
	// The longest start of stored that near also has.
	names, real, taken := strings.Split(near, "/"), "", 0
	for n := len(names); n > 0 && taken == 0; n-- {
		start := strings.Join(names[:n], "/")
		if redacted := StoredPath(start); redacted != "" && strings.HasPrefix(stored+"/", redacted+"/") {
			real, taken = start, len(redacted)
		}
	}
	for _, name := range strings.Split(stored[taken:], "/")[1:] {
		if onThisMachine && strings.Contains(name, "REDACTED_") {
			entries, _ := os.ReadDir(real + "/")
			if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(stored+"/", StoredPath(real+"/"+e.Name())+"/") }); i >= 0 {
				name = entries[i].Name()
			}
		}
		real += "/" + name
	}
	if StoredPath(real) != stored {
		return stored
	}
	return real
}
