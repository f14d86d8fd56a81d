package serving

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/trials"
	"github.com/reprise/reprise/traces"
)

// Observation is something that the run or the engine's metrics show.
type Observation struct {
	ID   string
	Text string
	// Cost is an estimate of the time that all the requests lost, or nil if there is none.
	Cost *time.Duration
}

// Observe says what a run of at least one request shows, the costliest first. Each request's Queued and
// Prefill must be set. Stalls are left out unless withStalls is set, since a profile tells them better. So is
// whatever did not happen, or is not known.
func (run *Run) Observe(withStalls bool) []Observation {
	metrics := run.readOwnMetrics()
	all := []Observation{run.observeCacheMisses(metrics), observePreemption(metrics), run.observeQueueing(metrics)}
	if withStalls {
		all = append(all, run.observeStalls(), run.observeUnexplained(metrics))
	}
	if run.Requests[0].Lateness.Valid {
		all = append(all, run.observeLateness())
	}
	all = slices.DeleteFunc(all, func(o Observation) bool { return o.Text == "" })
	slices.SortStableFunc(all, func(a, b Observation) int { return cmp.Compare(b.rank(), a.rank()) })
	return all
}

// rank orders observations by cost, with an unknown cost below any other.
func (o Observation) rank() time.Duration {
	if o.Cost == nil {
		return -1
	}
	return *o.Cost
}

// readOwnMetrics takes the readings around the run's requests, from the rounds of their kind.
func (run *Run) readOwnMetrics() Metrics {
	const betweenReadings = int64(time.Second)
	first := run.Requests[0]
	during := timeline.Interval{Start: first.Sent - betweenReadings}
	for _, r := range run.Requests {
		during.End = max(during.End, r.End+betweenReadings)
	}
	isOfTheirKind := func(m *traces.Manifest) bool { return (m.Profile != nil) == first.Profiled }
	return ReadMetrics(run.Trace, isOfTheirKind, during)
}

func (run *Run) observeQueueing(metrics Metrics) Observation {
	if run.QueuedShare() < 0.005 {
		return Observation{}
	}
	text := fmt.Sprintf("About %.0f%% of the total TTFT was spent waiting for other requests.",
		100*run.QueuedShare())
	if metrics.PeakQueued != nil && metrics.PeakRunning != nil && *metrics.PeakQueued > 0 {
		text += fmt.Sprintf(" The engine's metrics, read once a second, show up to %.0f requests waiting and %.0f running.",
			*metrics.PeakQueued, *metrics.PeakRunning)
	}
	return Observation{ID: "queueing", Text: text, Cost: new(time.Duration(run.queuedTime()))}
}

// cacheUse sums the tokens of the successful requests whose ideal reuse is known.
type cacheUse struct {
	input, reusable int64
	// reported is set if the engine said what it had cached of any request. The rest covers those requests.
	reported       bool
	cached, missed int64
	// cost is the part of their prefill time that went to the missed tokens.
	cost int64
}

func (run *Run) sumCacheUse() cacheUse {
	var use cacheUse
	for _, r := range run.Requests {
		if !r.Succeeded || !r.Reusable.Valid {
			continue
		}
		use.input += r.Input
		use.reusable += r.Reusable.Value
		if r.Cached.Valid {
			missed := max(0, r.Reusable.Value-r.Cached.Value-summary.UnseenSharing)
			use.reported = true
			use.cached += r.Cached.Value
			use.missed += missed
			use.cost += int64(float64(r.Prefill) * float64(missed) / float64(max(1, r.Computed)))
		}
	}
	return use
}

func (run *Run) observeCacheMisses(metrics Metrics) Observation {
	o := Observation{ID: "cache_misses"}
	use := run.sumCacheUse()
	ideal := fmt.Sprintf("An unbounded cache would have held %.0f%% of the input", percentOf(use.reusable, use.input))
	switch {
	case percentOf(use.reusable, use.input) < 1:
	case use.reported:
		o.Cost = new(time.Duration(use.cost))
		o.Text = fmt.Sprintf("%s, and the engine's cache held %.0f%%.", ideal, percentOf(use.cached, use.input))
		if use.missed > 0 {
			o.Text += fmt.Sprintf(" Recomputing at least %d tokens took %.0f%% of the total TTFT or more.",
				use.missed, 100*run.shareOfTTFT(use.cost))
		}
	case metrics.PrefixHitShare != nil:
		o.Text = fmt.Sprintf("%s, and the engine's metrics show that its cache held %.0f%%.",
			ideal, 100*(*metrics.PrefixHitShare))
	default:
		o.Text = ideal + ". The engine does not report its cache hits."
	}
	return o
}

func observePreemption(metrics Metrics) Observation {
	if metrics.Preemptions == nil || *metrics.Preemptions == 0 {
		return Observation{}
	}
	o := Observation{ID: "preemption"}
	o.Text = fmt.Sprintf("The engine preempted requests %.0f times, which makes them wait and recompute their tokens.",
		*metrics.Preemptions)
	if metrics.PeakKVUse != nil {
		o.Text += fmt.Sprintf(" Its KV cache was at most %.0f%% full.", 100*(*metrics.PeakKVUse))
	}
	return o
}

func (run *Run) observeStalls() Observation {
	var stalls Stalls
	var decoding int64
	for _, r := range run.Streamed() {
		stalls.Total += r.Stalls.Total
		decoding += r.DecodeTime()
	}
	for _, r := range run.Requests {
		stalls.Longest = max(stalls.Longest, r.Stalls.Longest)
	}
	if percentOf(stalls.Total, decoding) < 0.5 {
		return Observation{}
	}
	text := fmt.Sprintf("Streams paused while other requests were prefilled. The pauses lasted up to %v, "+
		"and took %.0f%% of the decode time.",
		time.Duration(stalls.Longest).Round(100*time.Microsecond), percentOf(stalls.Total, decoding))
	return Observation{ID: "decode_stalls", Text: text, Cost: new(time.Duration(stalls.Total))}
}

func (run *Run) observeUnexplained(metrics Metrics) Observation {
	var requests, total, longest int64
	for _, r := range run.Streamed() {
		if own := r.UnexplainedWait + r.UnexplainedPauses; own > 0 {
			requests++
			total += own
			longest = max(longest, own)
		}
	}
	if requests == 0 {
		return Observation{}
	}
	suspects := "Look for other clients, a model being loaded, or a busy host."
	if metrics.Preemptions != nil && *metrics.Preemptions > 0 {
		suspects = "The engine may have preempted these requests."
	}
	text := fmt.Sprintf("In %d of %d requests, a delay of up to %v has no cause in the run: "+
		"similar prompts and tokens were much quicker. %s", requests, len(run.Streamed()), roughly(longest), suspects)
	return Observation{ID: "unexplained", Text: text, Cost: new(time.Duration(total))}
}

func (run *Run) observeLateness() Observation {
	var each []time.Duration
	var total time.Duration
	for _, r := range run.Requests {
		each = append(each, r.Lateness.Value)
		total += r.Lateness.Value
	}
	p99 := percentile.Of(each, 99)
	if p99 <= trials.TooLate {
		return Observation{}
	}
	text := fmt.Sprintf("At p99 the replayer sent requests %v late. The latencies above leave that out, "+
		"but it changed the load. The replayer may have read tokens late too; give it more CPU.",
		p99.Round(10*time.Microsecond))
	return Observation{ID: "client_lateness", Text: text, Cost: &total}
}

func percentOf(part, whole int64) float64 {
	return 100 * float64(part) / float64(max(1, whole))
}
