package serve

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

// buckets are the upper bounds of the histogram, in seconds.
var buckets = [...]float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10}

// metrics holds no label that a client chooses, so it cannot grow or leak.
type metrics struct {
	allowed, asked, denied, undecided atomic.Int64
	approved, unapproved              atomic.Int64
	refused, reloads, pruned          atomic.Int64

	within [len(buckets) + 1]atomic.Int64 // each bucket's own, not cumulative
	nanos  atomic.Int64
}

func (m *metrics) count(reply guard.Reply, err error, took time.Duration) {
	if err != nil {
		m.undecided.Add(1)
	}
	waited := false
	for _, d := range reply.Decisions {
		switch d.Verdict {
		case event.Allow:
			m.allowed.Add(1)
		case event.Ask:
			m.asked.Add(1)
		default:
			m.denied.Add(1)
		}
		if d.Answer.Approves() {
			m.approved.Add(1)
		} else if d.Answer != "" {
			m.unapproved.Add(1)
		}
		waited = waited || d.Answer != ""
	}
	if waited { // that time is a person's
		return
	}
	i := 0
	for i < len(buckets) && took.Seconds() > buckets[i] {
		i++
	}
	m.within[i].Add(1)
	m.nanos.Add(int64(took))
}

// writeMetrics answers in Prometheus's text format.
func (s *Server) writeMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	var name string
	family := func(next, kind, help string) {
		name = "cordon_" + next
		fmt.Fprintf(w, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
	}
	sample := func(suffix string, value int64) { fmt.Fprintf(w, "%s%s %d\n", name, suffix, value) }
	single := func(name, kind, help string, value int64) {
		family(name, kind, help)
		sample("", value)
	}
	m := &s.metrics
	family("decisions_total", "counter", "Events that were decided.")
	sample(`{verdict="allow"}`, m.allowed.Load())
	sample(`{verdict="ask"}`, m.asked.Load())
	sample(`{verdict="deny"}`, m.denied.Load())
	single("undecided_total", "counter", "Requests that were stopped because Cordon could not decide.", m.undecided.Load())
	family("approvals_total", "counter", "Calls that waited for a person.")
	sample(`{approved="true"}`, m.approved.Load())
	sample(`{approved="false"}`, m.unapproved.Load())

	family("decision_seconds", "histogram", "Time to decide and store a request that did not wait for a person.")
	var total int64
	for i, bound := range buckets {
		total += m.within[i].Load()
		sample(fmt.Sprintf(`_bucket{le="%g"}`, bound), total)
	}
	total += m.within[len(buckets)].Load()
	sample(`_bucket{le="+Inf"}`, total)
	fmt.Fprintf(w, "%s_sum %g\n", name, time.Duration(m.nanos.Load()).Seconds())
	sample("_count", total)

	sessions, waiting := s.guard.Load()
	single("sessions", "gauge", "Sessions in memory.", int64(sessions))
	single("approvals_waiting", "gauge", "Calls that wait for a person now.", int64(waiting))
	single("refused_requests_total", "counter", "Requests with a bad token or body, or over a limit.", m.refused.Load())
	single("policy_reloads_total", "counter", "Changes of the policy that were taken.", m.reloads.Load())
	var stale int64
	if s.guard.Service.Fault() != nil {
		stale = 1
	}
	single("policy_stale", "gauge", "1 while a broken policy file keeps the last good policy in force.", stale)
	single("pruned_records_total", "counter", "Records that retention removed.", m.pruned.Load())
}
