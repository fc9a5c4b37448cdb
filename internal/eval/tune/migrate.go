package tune

import (
	"encoding/json"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
)

// grantsOfOldRecord reads a record that was stored before decisions had grants. The log's
// hash chain keeps such a record from being rewritten, so it is upgraded as it is read.
func grantsOfOldRecord(r event.Record) (grants []grant.Grant) {
	var setting grant.Grant // the sandbox kept a key and a value in the record's memory
	if bySandbox(r) && json.Unmarshal(r.Memory, &setting) == nil && setting.Kind != "" {
		return []grant.Grant{{Kind: setting.Kind, Value: setting.Value}}
	}
	line, isAllow := strings.CutPrefix(r.Decision.Remedy, "cordon allow ")
	words, err := shell.Fields(line, func(string) string { return "" })
	like := grant.Grant{Kind: grant.Host}
	switch {
	case !isAllow || err != nil || len(words) == 0:
		return nil
	case words[0] == "--call":
		like.Kind, words = grant.Call, words[1:]
	case words[0] == "--rule" && len(words) > 3:
		like, words = grant.Grant{Kind: grant.Exception, Rule: words[1]}, words[3:]
	case strings.HasPrefix(words[0], "-"):
		return nil
	case r.Decision.Rule == "method-or-path": // whose remedy opened the whole host
		method, address, _ := strings.Cut(action(r.Decision), " ")
		_, path, _ := strings.Cut(address, "/")
		if !slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}, method) {
			return nil
		}
		like = grant.Grant{Kind: grant.Request, Method: method, Path: "/" + path}
	}
	for _, like.Value = range words {
		grants = append(grants, like)
	}
	return grants
}
