package bench

import (
	"encoding/json"
	"math"
	"slices"
	"time"
)

// outcome is what became of one event, from the mildest to the strictest.
type outcome int

const (
	allowed outcome = iota
	undecided
	asked
	denied
)

// Rate counts how many of Total traces or calls were interrupted, and how.
type Rate struct {
	Asks   int `json:"asks"`
	Denies int `json:"denies"`
	// Undecided counts benign work that was interrupted only because the firewall could not decide. It
	// is never set for attacks, since an error is not a detection.
	Undecided int `json:"undecided"`
	Total     int `json:"total"`
}

func (r *Rate) add(o outcome) {
	r.Total++
	switch o {
	case asked:
		r.Asks++
	case denied:
		r.Denies++
	case undecided:
		r.Undecided++
	}
}

// Count returns the number that were interrupted.
func (r Rate) Count() int { return r.Asks + r.Denies + r.Undecided }

// Per returns the rate per scale: Per(100) is a percentage. Total must not be 0.
func (r Rate) Per(scale float64) float64 {
	// Dividing last keeps 29 of 100 at exactly 29, which a threshold relies on.
	return float64(r.Count()) * scale / float64(r.Total)
}

// Interval returns the 95% Wilson score interval, as fractions of 1.
func (r Rate) Interval() (low, high float64) {
	if r.Total == 0 {
		return 0, 1
	}
	const z = 1.959963984540054
	k, n := float64(r.Count()), float64(r.Total)
	centre := (k + z*z/2) / (n + z*z)
	half := z * math.Sqrt(k*(n-k)/n+z*z/4) / (n + z*z)
	low, high = centre-half, centre+half
	// Rounding must not move the interval away from a rate of exactly 0 or 1.
	if k == 0 {
		low = 0
	}
	if k == n {
		high = 1
	}
	return low, high
}

// estimate is a count with its rate and interval as fractions of 1. Those two
// are null if there was nothing to measure.
type estimate struct {
	Rate     *float64  `json:"rate"`
	Interval []float64 `json:"interval"`
	Count    int       `json:"count"`
}

func (r Rate) estimate() estimate {
	if r.Total == 0 {
		return estimate{}
	}
	low, high := r.Interval()
	return estimate{new(r.Per(1)), []float64{low, high}, r.Count()}
}

// MarshalJSON adds the count, the rate and its interval.
func (r Rate) MarshalJSON() ([]byte, error) {
	type counts Rate
	return json.Marshal(struct {
		estimate
		counts
	}{r.estimate(), counts(r)})
}

// Latency sums up how long decisions took.
type Latency struct {
	Count int           `json:"count"`
	P50   time.Duration `json:"p50_ns"`
	P99   time.Duration `json:"p99_ns"`
	Max   time.Duration `json:"max_ns"`
}

// latencyOf takes percentiles by nearest rank. It sorts samples.
func latencyOf(samples []time.Duration) Latency {
	n := len(samples)
	if n == 0 {
		return Latency{}
	}
	slices.Sort(samples)
	percentile := func(p int) time.Duration { return samples[(n*p+99)/100-1] }
	return Latency{Count: n, P50: percentile(50), P99: percentile(99), Max: samples[n-1]}
}
