package gitindex

import "strings"

// IgnorePattern returns the line of an ignore file that fits the path of an entry.
func IgnorePattern(path string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?").Replace(path)
}
