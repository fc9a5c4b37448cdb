package run

import (
	"fmt"
	"path/filepath"

	"github.com/cordon/cordon/internal/guard/record"
)

// listProposals names all that await the user, from earlier runs too.
func (p *plan) listProposals() {
	all, err := record.Proposals(p.Dirs, p.Workspace).List()
	if err != nil {
		p.say("%v", err)
	}
	var lines []string
	for _, held := range all[:min(len(all), mostListed)] {
		rel, _ := filepath.Rel(p.Workspace, held.Path) // both are absolute
		lines = append(lines, rel+": "+held.Describe())
	}
	if len(all) > mostListed {
		lines = append(lines, fmt.Sprintf("and %d more", len(all)-mostListed))
	}
	p.list(`not written, but kept as proposals; read them with "cordon proposals", then "accept" or "drop":`, lines)
}
