package policy

import (
	"cmp"
	"net/url"
	"time"

	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/yamlfile"
)

// LongestJudgeTimeout leaves a hook time to answer before its own deadline.
const LongestJudgeTimeout = 8 * time.Second

// The protocols that a judge can speak.
const (
	OpenAI     = "openai"
	Anthropic  = "anthropic"
	Classifier = "classifier"
	// Agent is the model that made the call, in whatever protocol the agent speaks to it.
	Agent = "agent"
)

// Judge says which model answers for escalate rules. The zero value is none.
type Judge struct {
	API, URL, Model string
	// KeyVariable names the variable that holds the endpoint's key.
	KeyVariable string
	Timeout     time.Duration
	// Threshold is the score, in percent, from which a classifier objects.
	Threshold int
}

// Judge returns the judge's settings.
func (p *Policy) Judge() Judge { return p.judge }

func readJudge(n node) Judge {
	j, remote := Judge{Threshold: 50}, false
	n.Map(yamlfile.Fields{
		"api":          func(n node) { j.API = yamlfile.OneOf(OpenAI, Anthropic, Classifier, Agent)(n) },
		"url":          func(n node) { j.URL = n.Text() },
		"model":        func(n node) { j.Model = n.Text() },
		"key_variable": func(n node) { j.KeyVariable = n.Text() },
		"timeout":      func(n node) { j.Timeout = n.Duration() },
		"threshold":    func(n node) { j.Threshold = n.Int(1, 100) },
		"allow_remote": func(n node) { remote = n.Bool() },
	})
	if j.Timeout > LongestJudgeTimeout {
		n.Fail("the judge's timeout can be at most %s, since a hook must answer in time", LongestJudgeTimeout)
	}
	if j.API == Agent {
		if j.URL+j.Model+j.KeyVariable != "" {
			n.Fail("a judge with api agent takes its url, model and key from the agent")
		}
		j.Timeout = cmp.Or(j.Timeout, LongestJudgeTimeout) // an agent's model is a large one
		return j
	}
	j.Timeout = cmp.Or(j.Timeout, 3*time.Second)
	u, err := url.Parse(j.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || j.API == "" {
		n.Fail("the judge needs an api, and a url that starts with http:// or https:// and holds no password")
		return j
	}
	switch name, _ := host.Canonical(u.Hostname()); {
	case !host.IsLoopback(name) && !remote:
		n.Fail("the judge would be sent your prompts and calls, and %q is not this machine: set allow_remote: true if that is meant", u.Hostname())
	case j.Model == "" && j.API != Classifier:
		n.Fail("a judge with api %s needs a model", j.API)
	}
	return j
}
