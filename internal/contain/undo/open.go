package undo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// journalSuffixes name the files that make sense only with the SQLite database beside them.
var journalSuffixes = []string{"-wal", "-shm", "-journal"}

// checkClosed fails if another program is writing to a file that the plan
// changes. It would go on with the old file, so its later writes would be lost,
// and a database that is restored in part is corrupt.
func (p *plan) checkClosed() error {
	var names []string
	for _, e := range slices.Concat(p.setAside, p.remove, p.write) {
		names = append(names, e.path)
		for _, suffix := range journalSuffixes {
			if database, ok := strings.CutSuffix(e.path, suffix); ok {
				names = append(names, database)
			}
		}
	}
	for try := 0; ; try++ {
		if names = slices.DeleteFunc(sortedSet(names), func(name string) bool { return !p.isInUse(name) }); len(names) == 0 {
			return nil
		} else if try == 10 {
			break
		}
		time.Sleep(25 * time.Millisecond) // most writers are done in a moment
	}
	names = names[:min(len(names), 5)]
	for i, name := range names {
		names[i] = p.now.prefix + name
	}
	return fmt.Errorf("nothing was changed, since another program has %q open for writing: stop it (fuser -v shows which), and try again", names)
}

func (p *plan) isInUse(name string) bool {
	if have := p.now.at(name); have == nil || !have.mode.IsRegular() {
		return false
	}
	f, info, err := p.now.disk.file(name)
	if err != nil {
		return false
	}
	defer f.Close()
	for _, own := range []*os.File{os.Stdout, os.Stderr} {
		if ownInfo, err := own.Stat(); err == nil && os.SameFile(info, ownInfo) {
			return false
		}
	}
	return isInUse(f)
}

// skipJournals leaves a database's journals as they are, because the database itself cannot be restored.
func (p *plan) skipJournals(database string) {
	for _, suffix := range journalSuffixes {
		if name := database + suffix; p.now.at(database) != nil && (p.goal[name].hasContent() || p.now.at(name).hasContent()) {
			p.goal[name] = &entry{path: name, omitted: journal}
		}
	}
}
