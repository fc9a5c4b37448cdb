package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cordon/cordon/internal/guard"
)

// metrics has no label that a client chooses, so it cannot grow or leak.
type metrics struct {
	http.Handler
	decisions, approvals                *prometheus.CounterVec
	undecided, refused, reloads, pruned prometheus.Counter
	seconds                             prometheus.Histogram
}

func newMetrics(g *guard.Guard) metrics {
	registry := prometheus.NewRegistry()
	register := promauto.With(prometheus.WrapRegistererWithPrefix("cordon_", registry))
	counter := func(name, help string) prometheus.Counter {
		return register.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := register.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value) // so that it shows as 0 from the start
		}
		return vec
	}
	gauge := func(name, help string, read func() int) {
		register.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("sessions", "Sessions in memory.", func() int { n, _ := g.Load(); return n })
	gauge("approvals_waiting", "Calls that wait for a person now.", func() int { _, n := g.Load(); return n })
	gauge("policy_stale", "1 while a broken policy file keeps the last good policy in force.", func() int {
		if g.Service.Fault() != nil {
			return 1
		}
		return 0
	})
	return metrics{
		Handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		decisions: counters("decisions_total", "Events that were decided.", "verdict", "allow", "ask", "deny"),
		approvals: counters("approvals_total", "Calls that waited for a person.", "approved", "true", "false"),
		undecided: counter("undecided_total", "Requests that were stopped because Cordon could not decide."),
		refused:   counter("refused_requests_total", "Requests with a bad token or body, or over a limit."),
		reloads:   counter("policy_reloads_total", "Changes of the policy that were taken."),
		pruned:    counter("pruned_records_total", "Records that retention removed."),
		seconds: register.NewHistogram(prometheus.HistogramOpts{
			Name: "decision_seconds", Help: "Time to decide and store a request that did not wait for a person.",
			Buckets: []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10},
		}),
	}
}

func (m metrics) count(reply guard.Reply, err error, took time.Duration) {
	if err != nil {
		m.undecided.Inc()
	}
	waited := false
	for _, d := range reply.Decisions {
		m.decisions.WithLabelValues(string(d.Verdict)).Inc()
		if d.Answer != "" {
			waited = true
			m.approvals.WithLabelValues(strconv.FormatBool(d.Answer.Approves())).Inc()
		}
	}
	if !waited {
		m.seconds.Observe(took.Seconds())
	}
}
