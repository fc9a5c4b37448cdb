package policy

import (
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/yamlfile"
)

// LongestApprovalWait is what the hooks that Cordon installs leave time for.
const LongestApprovalWait = 15 * time.Minute

// ShortestRetention is well above the time for which a session stays in memory.
const ShortestRetention = 24 * time.Hour

// ApprovalWait is how long an ask waits for a person where the client cannot put
// the question itself. Zero turns approvals off.
func (p *Policy) ApprovalWait() time.Duration { return max(p.approvalWait, 0) }

// Retention is how long a session is kept after its last use. Zero is for ever.
func (p *Policy) Retention() time.Duration { return max(p.retention, 0) }

// switchedOff differs from zero, which a file that says nothing has.
const switchedOff time.Duration = -1

func readApprovals(n node) (wait time.Duration) {
	n.Map(yamlfile.Fields{"wait": func(n node) {
		if n.Text() == "off" {
			wait = switchedOff
		} else if wait = n.Duration(); wait > LongestApprovalWait {
			n.Fail("an approval can wait 15m at most, since an agent waits no longer for its hook")
		}
	}})
	if wait == 0 {
		n.Fail("approvals needs a wait, such as {wait: 2m}")
	}
	return wait
}

func readRetention(n node) time.Duration {
	if n.Text() == "forever" {
		return switchedOff
	}
	digits, inDays := strings.CutSuffix(n.Text(), "d")
	days, err := strconv.Atoi(digits)
	if !inDays || err != nil || days < 1 || days > 36500 {
		n.Fail("retention must be a number of days from 1d to 36500d, or forever")
	}
	return time.Duration(days) * ShortestRetention
}
