package issue

import (
	"fmt"

	"github.com/cordon/cordon/internal/firewall/policy"
)

// Plan explains, a step a line, what the workflow does with a ticket.
func Plan(t Ticket, settings policy.Issues) (steps []string) {
	switch {
	case t.Decision == Undecided:
		return []string{"fail the job, and start nothing"}
	case !t.Answer:
		return []string{"do nothing, and post nothing"}
	case t.Task == Stop:
		return []string{"cancel the agent that works on this thread, remove the label, and say so"}
	}
	s, condition := t.Snapshot, ""
	steps = append(steps, fmt.Sprintf("copy the title, the body and %d comments of #%d, with hash %s", len(s.Comments), s.Number, short(t.Hash)))
	if t.Triage {
		steps, condition = append(steps, "triage that copy, read-only in the sandbox"), "if triage says do: "
	}
	agent := fmt.Sprintf("%srun %s on that copy under the profile %s", condition, settings.Agent[0], t.Task)
	switch {
	case t.Decision != Run:
		return append(steps, "reply that it waits for a maintainer, and how one can start it")
	case t.Task == Review:
		return append(steps, agent, "post its review as a comment")
	case t.Task == Revise:
		return append(steps, fmt.Sprintf("note round %d of %d", t.Round, settings.MaxRounds), agent, "check the patch, and push it to the pull request's branch")
	}
	return append(steps, fmt.Sprintf("%sreply, and add the label %q", condition, settings.Label), agent, "check the patch, and open a draft pull request")
}
