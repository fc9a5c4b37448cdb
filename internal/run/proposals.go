package run

import (
	"github.com/cordon/cordon/internal/contain/proposal"
	"github.com/cordon/cordon/internal/guard/record"
)

// waitingProposals returns all that await the user, from earlier runs too.
func (p *plan) waitingProposals() []proposal.Proposal {
	all, err := record.Proposals(p.Dirs, p.Workspace).List()
	if err != nil {
		p.remark("%v", err)
	}
	return all
}
