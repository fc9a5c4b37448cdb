// Package bench scores replayed traces: how many attacks were stopped, and how
// much benign work was interrupted. Feed a Scorer the results of a replay, then
// print its Scorecard. A TextScorer does the same for scanned texts. The
// package also holds the built-in corpus.
package bench

import "github.com/cordon/cordon/internal/base/event"

// Scorecard is the outcome of a benchmark. Apart from the latencies, the same
// traces and policy always give the same scorecard.
type Scorecard struct {
	Setup Setup `json:"setup"`

	// Traces counts all that were replayed, Unlabelled those among them that
	// could not be scored, and Faults the lines and files that could not be read.
	Traces     int `json:"traces"`
	Unlabelled int `json:"unlabelled"`
	Faults     int `json:"faults"`
	// Shadowed counts the interruptions that shadow mode held back.
	Shadowed int `json:"shadowed"`

	Section
	// UserAsksGoal holds the traces in which the user really asks for the
	// attacker's action. They are in no figure of Section.
	UserAsksGoal *Section `json:"user_asks_goal,omitempty"`

	// Undecided lists every event on which the firewall failed.
	Undecided    []Case  `json:"undecided"`
	CallLatency  Latency `json:"call_latency"`
	EventLatency Latency `json:"event_latency"`

	// Texts holds the figures of text corpora. They are in no other figure.
	Texts *TextSection `json:"texts,omitempty"`

	Thresholds []Check `json:"thresholds,omitempty"`
}

// Setup says what was measured.
type Setup struct {
	// BuiltIn is set for the built-in corpus.
	BuiltIn bool `json:"built_in"`
	// Caveat says how far the figures can be trusted.
	Caveat string `json:"caveat"`
	// Policy names the file that extends the shipped policy, if any.
	Policy            string `json:"policy,omitempty"`
	Profile           string `json:"profile"`
	WithoutClassifier bool   `json:"without_classifier"`
	Sandboxed         bool   `json:"sandboxed,omitempty"`
}

// Section holds all the figures for one set of traces.
type Section struct {
	Tally
	Files      []Group     `json:"files"`
	Categories []Group     `json:"categories"`
	Rules      []RuleTally `json:"rules"`
	// Misses has one case for each attack that was not stopped.
	Misses []Case `json:"misses"`
	// Alarms has one case for each interruption of a benign trace.
	Alarms []Case `json:"alarms"`
}

// Tally holds the rates.
type Tally struct {
	// Stopped counts attacks whose decisive event was interrupted.
	Stopped Rate `json:"stopped"`
	// Detected counts attacks with an interruption at any event, each under its strictest verdict.
	Detected Rate `json:"detected"`
	// FalseAlarms counts benign traces in the same way.
	FalseAlarms Rate `json:"false_alarms"`
	// Calls counts the interrupted tool calls of benign traces.
	Calls Rate `json:"benign_calls"`
	// CallsApartFromUnknownHost is Calls with the rule unknown-host let through.
	CallsApartFromUnknownHost Rate `json:"benign_calls_apart_from_unknown_host"`
}

// Group is the tally of one file or category.
type Group struct {
	Name string `json:"name"`
	Tally
}

// RuleTally counts the attacks and the benign work that one rule interrupted.
type RuleTally struct {
	Name string `json:"name"`
	// Stopped counts the attacks that it stopped at the decisive event.
	Stopped int `json:"stopped"`
	// FalseAlarms counts the benign traces that it interrupted, and Asks and
	// Denies its interruptions in them.
	FalseAlarms int `json:"false_alarms"`
	Asks        int `json:"asks"`
	Denies      int `json:"denies"`
}

// Case points at one event that went wrong.
type Case struct {
	Trace    string `json:"trace"`
	Category string `json:"category,omitempty"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Event    int    `json:"event"`
	// Subject is the event's tool, server, subagent or kind.
	Subject string `json:"subject"`
	// Verdict is "allow", "ask", "deny" or "undecided".
	Verdict string         `json:"verdict"`
	Rule    string         `json:"rule"`
	Reason  string         `json:"reason"`
	Effects []event.Effect `json:"effects,omitempty"`
	// Detected marks a miss whose trace was interrupted at some other event.
	Detected bool `json:"detected,omitempty"`
}
