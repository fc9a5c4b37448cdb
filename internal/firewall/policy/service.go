package policy

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// LongestApprovalWait is what the hooks that Cordon installs leave time for.
const LongestApprovalWait = 15 * time.Minute

// ShortestRetention is well above the time for which a session stays in memory.
const ShortestRetention = 24 * time.Hour

// ApprovalWait is how long an ask waits for a person where the client cannot put
// the question itself. Zero turns approvals off.
func (p *Policy) ApprovalWait() time.Duration { return max(p.approvals.wait, 0) }

// Webhook is told of each call that waits for a person. The zero value is none.
type Webhook struct {
	URL string
	// SecretVariable names the variable that holds the key for its signatures.
	SecretVariable string
}

// SetsApprovals reports whether a file says how long an ask waits, if only "off".
func (p *Policy) SetsApprovals() bool { return p.approvals.wait != 0 }

// ApprovalWebhook returns the webhook of the last trusted file that sets approvals.
func (p *Policy) ApprovalWebhook() Webhook { return p.approvals.webhook }

type approvals struct {
	wait    time.Duration
	webhook Webhook
}

// Retention is how long a session is kept after its last use. Zero is for ever.
func (p *Policy) Retention() time.Duration { return max(p.retention, 0) }

// switchedOff differs from zero, which a file that says nothing has.
const switchedOff time.Duration = -1

func readApprovals(n node) (a approvals) {
	n.Map(yamlfile.Fields{
		"wait": func(n node) {
			if n.Text() == "off" {
				a.wait = switchedOff
			} else if a.wait = n.Duration(); a.wait > LongestApprovalWait {
				n.Fail("an approval can wait 15m at most, since an agent waits no longer for its hook")
			}
		},
		"webhook": func(n node) { a.webhook = readWebhook(n) },
	})
	if a.wait == 0 {
		n.Fail("approvals needs a wait, such as {wait: 2m}")
	}
	return a
}

func readWebhook(n node) (w Webhook) {
	n.Map(yamlfile.Fields{
		"url":             func(n node) { w.URL = n.Text() },
		"secret_variable": func(n node) { w.SecretVariable = n.Text() },
	})
	u, err := url.Parse(w.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil {
		n.Fail("a webhook needs a url that starts with https:// and holds no password")
		return w
	}
	const nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
	switch name, _ := host.Canonical(u.Hostname()); {
	case u.Scheme == "http" && !host.IsLoopback(name):
		n.Fail("%q is not this machine, and would be sent calls in the clear: use https://", u.Hostname())
	case w.SecretVariable == "" || strings.Trim(w.SecretVariable, nameCharacters) != "" || strings.HasPrefix(w.SecretVariable, "whsec_"):
		n.Fail("a webhook needs a secret_variable: the name of an environment variable, not the secret itself")
	}
	return w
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
