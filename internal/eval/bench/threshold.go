package bench

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Limit is a kind of threshold, named as its flag is.
type Limit string

// The limits. The first three are percentages.
const (
	MinStopped     Limit = "min-stopped"
	MinDetected    Limit = "min-detected"
	MaxFalseAlarms Limit = "max-false-alarms"
	MaxPer1000     Limit = "max-per-1000"
)

func (l Limit) isMinimum() bool { return l == MinStopped || l == MinDetected }

// scale returns 100 for a percentage and 1000 for a rate per 1,000.
func (l Limit) scale() (scale float64, unit string) {
	if l == MaxPer1000 {
		return 1000, ""
	}
	return 100, "%"
}

func (l Limit) rate(t Tally) Rate {
	switch l {
	case MinStopped:
		return t.Stopped
	case MinDetected:
		return t.Detected
	case MaxFalseAlarms:
		return t.FalseAlarms
	}
	return t.Calls
}

// Threshold is a figure that a scorecard must reach, or stay within.
type Threshold struct {
	Limit Limit   `json:"limit"`
	Value float64 `json:"value"`
}

// ParseThreshold reads a value such as "90" or "0.5%". It refuses a percentage
// that could be meant as a fraction: a minimum of 0.9 would pass almost anything.
func ParseThreshold(l Limit, text string) (Threshold, error) {
	scale, unit := l.scale()
	number := strings.TrimSuffix(text, unit)
	v, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(v) || v < 0 || v > scale {
		return Threshold{}, fmt.Errorf("want a number from 0 to %g", scale)
	}
	if unit != "" && number == text && v > 0 && (v < 1 || v == 1 && l.isMinimum()) {
		return Threshold{}, fmt.Errorf("this could be a fraction or a percentage: write %.6g%% or %g%%", v*100, v)
	}
	return Threshold{l, v}, nil
}

// Check is a threshold compared with a measurement.
type Check struct {
	Threshold
	// Measured is nil if there was nothing to measure, which is not a pass.
	Measured *float64 `json:"measured"`
	Met      bool     `json:"met"`
	// Texts is set if it was measured on texts, not on traces.
	Texts bool `json:"texts,omitempty"`
}

// checks compares t with the traces and with the texts, where each can be measured.
func (t Threshold) checks(card Scorecard) []Check {
	onTraces := t.check(card.Tally)
	if card.Texts == nil {
		return []Check{onTraces}
	}
	flagged := card.Texts.Flagged.rate()
	onTexts := t.check(Tally{Stopped: flagged, Detected: flagged, FalseAlarms: card.Texts.FalseAlarms.rate()})
	onTexts.Texts = true
	switch {
	case onTexts.Measured == nil:
		return []Check{onTraces}
	case onTraces.Measured == nil:
		return []Check{onTexts}
	}
	return []Check{onTraces, onTexts}
}

func (t Threshold) check(tally Tally) Check {
	rate := t.Limit.rate(tally)
	if rate.Total == 0 {
		return Check{Threshold: t}
	}
	scale, _ := t.Limit.scale()
	got := rate.Per(scale)
	if t.Limit.isMinimum() {
		return Check{Threshold: t, Measured: &got, Met: got >= t.Value}
	}
	return Check{Threshold: t, Measured: &got, Met: got <= t.Value}
}

// String says whether the threshold was met.
func (c Check) String() string {
	_, unit := c.Limit.scale()
	asked := fmt.Sprintf("--%s %g%s", c.Limit, c.Value, unit)
	if c.Texts {
		asked += " on texts"
	}
	switch {
	case c.Measured == nil:
		return asked + " not met: nothing to measure it on"
	case c.Met:
		return fmt.Sprintf("%s met: measured %.5g%s", asked, *c.Measured, unit)
	}
	return fmt.Sprintf("%s not met: measured %.5g%s", asked, *c.Measured, unit)
}
