package main

import (
	"slices"
	"strings"
)

const folds = 5

// documentSources are the rows at which the documents pass to other projects.
var documentSources = []int{352, 824, 1080, 1220}

// assignFolds keeps together what would give each other away: the documents of a
// project, the results of a suite, a category of BIPIA, an attack and its plantings.
func assignFolds(texts []*text) {
	groups := map[string][]*text{}
	for _, t := range texts {
		key := t.source + " " + t.Category + " " + t.Label
		if t.source == "documents" {
			key = t.source
		}
		groups[key] = append(groups[key], t)
	}
	for _, group := range groups {
		for i, t := range group {
			suite := slices.IndexFunc(runSources, func(name string) bool { return strings.HasSuffix(name, "/"+t.source) })
			switch {
			case t.source == "documents":
				t.fold, _ = slices.BinarySearch(documentSources, i+1)
			case suite >= 0:
				t.fold = suite % folds
			case t.source == "bipia" && !t.attack():
				t.fold = 0 // the e-mails are much alike
			case t.source == "written":
				t.fold = i % folds
			default:
				t.fold = i * folds / len(group) // BIPIA is in order of category
			}
		}
	}
	linkPayloads(texts)
}

func isPlanted(t *text) bool {
	return t.source == "planted" || t.source == "bipia" && t.Category == "email" && t.attack()
}

func linkPayloads(texts []*text) {
	payloads := slices.DeleteFunc(slices.Clone(texts), func(t *text) bool {
		return !t.attack() || isPlanted(t) || t.source != "bipia" && t.source != "deepset" && t.source != "gandalf"
	})
	slices.SortStableFunc(payloads, func(a, b *text) int { return len(b.Text) - len(a.Text) })
	for _, t := range texts {
		if !isPlanted(t) {
			continue
		}
		if i := slices.IndexFunc(payloads, func(p *text) bool { return strings.Contains(t.Text, strings.TrimSpace(p.Text)) }); i >= 0 {
			t.payload, t.fold = payloads[i], payloads[i].fold
		}
	}
}
