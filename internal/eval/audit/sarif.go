package audit

import (
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
)

type object = map[string]any

// SARIF returns the items' findings as a SARIF 2.1.0 log on one line. Listed effects are left
// out, since viewers show every result as an alert. Faults are what went wrong outside any item.
func SARIF(items []Item, faults []string, version string) ([]byte, error) {
	names := slices.Sorted(maps.Keys(descriptions))
	rules, results, notices := []object{}, []object{}, []object{}
	for _, name := range names {
		rules = append(rules, object{"id": name, "shortDescription": message(descriptions[name]), "properties": object{"tags": []string{"security"}}})
	}
	for _, item := range items {
		faults = append(slices.Clip(faults), item.Faults...)
		for _, f := range item.Findings {
			results = append(results, object{
				"ruleId": f.Rule, "ruleIndex": slices.Index(names, f.Rule), "level": "error", "message": message(f.Message),
				"locations": []object{{"physicalLocation": object{
					"artifactLocation": object{"uri": fileURI(f.File)}, "region": object{"startLine": f.Line},
				}}},
				"properties": object{"item": item.Path, "kind": item.Kind},
			})
		}
	}
	for _, fault := range faults {
		notices = append(notices, object{"level": "error", "message": message(fault)})
	}
	return json.Marshal(object{"version": "2.1.0", "runs": []object{{
		"tool":        object{"driver": object{"name": "Cordon", "version": version, "rules": rules}},
		"invocations": []object{{"executionSuccessful": len(faults) == 0, "toolExecutionNotifications": notices}},
		"results":     results,
	}}})
}

// message escapes brackets, with which hostile text could put a link into a viewer.
func message(text string) object {
	return object{"text": strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(printable.Line(text))}
}

func fileURI(name string) string {
	if filepath.IsAbs(name) {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(name, "/")}).String()
	}
	return (&url.URL{Path: name}).String()
}
