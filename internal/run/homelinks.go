package run

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// homeLinks lets "~/notes" mean the same inside as outside once the user has granted that path, by
// a link in the private home. A link gives no access: the sandbox judges where it leads.
type homeLinks struct {
	real, private string
	// made holds the places of this run's links, and of the folders that were made for them.
	made map[string]bool
}

// set links those of granted that lie in the user's home, and removes this run's other links. It leaves
// alone whatever else is in the private home. If it fails, a path still works by its real name.
func (h *homeLinks) set(granted []string) {
	var places []string
	for _, path := range distinct(granted) {
		if place, ok := strings.CutPrefix(path, h.real+"/"); ok && !withinAny(place, places) {
			places = append(places, place)
		}
	}
	root, err := os.OpenRoot(h.private) // the command can change anything in it
	if err != nil {
		return
	}
	defer root.Close()
	for _, place := range slices.Backward(slices.Sorted(maps.Keys(h.made))) {
		target, _ := root.Readlink(place)
		isLink, leadsToOne := target == filepath.Join(h.real, place), func(p string) bool { return strings.HasPrefix(p, place+"/") }
		if isLink && slices.Contains(places, place) || !isLink && slices.ContainsFunc(places, leadsToOne) {
			continue
		}
		if info, err := root.Lstat(place); isLink || err == nil && info.IsDir() {
			root.Remove(place) // a folder goes only if it is empty
		}
		delete(h.made, place)
	}
	for _, place := range places {
		for i, c := range place {
			if c == '/' && root.Mkdir(place[:i], 0o700) == nil {
				h.made[place[:i]] = true
			}
		}
		if root.Symlink(filepath.Join(h.real, place), place) == nil {
			h.made[place] = true
		}
	}
}
