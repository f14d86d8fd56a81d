package batching

import (
	"cmp"
	"math"
	"slices"

	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/traces"
)

// Change is a change to an engine. The zero value changes nothing.
type Change struct {
	// KVTokens, MaxBatch and BatchTokens replace those limits, unless they are 0.
	KVTokens, MaxBatch, BatchTokens int64
	// ReusesAll makes the prefix cache hold all that it could.
	ReusesAll bool
}

// Measure returns one figure of some jobs that have ended, and have the times of their tokens.
type Measure func(jobs []*Job) float64

// MeanTTFT is a [Measure].
func MeanTTFT(jobs []*Job) float64 {
	return meanOf(jobs, func(j *Job) float64 { return j.First - j.Sent })
}

// MeanEndToEnd is a [Measure].
func MeanEndToEnd(jobs []*Job) float64 {
	return meanOf(jobs, func(j *Job) float64 { return j.End - j.Sent })
}

func meanOf(jobs []*Job, seconds func(*Job) float64) float64 {
	var sum float64
	for _, j := range jobs {
		sum += seconds(j)
	}
	return sum / float64(len(jobs))
}

// TailGap is the [Measure] of the gap between tokens at p99.
func TailGap(jobs []*Job) float64 {
	var gaps []float64
	for _, j := range jobs {
		for i := 1; i < len(j.Tokens); i++ {
			gaps = append(gaps, j.Tokens[i]-j.Tokens[i-1])
		}
	}
	return percentile.Of(gaps, 99)
}

// Gain returns the share of a measure that a change would save at the busiest load, which is negative for a loss. ok is
// false if the model fits too poorly to tell.
func (m *Model) Gain(change Change, measure Measure) (gain float64, ok bool) {
	if _, _, isPoor := m.WorstMisfit(); isPoor {
		return 0, false
	}
	gain = 1 - measure(m.playChanged(change))/measure(m.playChanged(Change{}))
	return gain, !math.IsNaN(gain) && !math.IsInf(gain, 0)
}

// playChanged plays the busiest load after a change, and returns the jobs that count.
func (m *Model) playChanged(change Change) []*Job {
	load := m.busiest()
	limits := m.Limits
	limits.KVTokens = cmp.Or(change.KVTokens, limits.KVTokens)
	limits.MaxBatch = cmp.Or(change.MaxBatch, limits.MaxBatch)
	limits.BatchTokens = cmp.Or(change.BatchTokens, limits.BatchTokens)
	limits.NoReuse = limits.NoReuse && !change.ReusesAll
	var counted []*Job
	for _, w := range load.Windows {
		// Clients that wait for their replies send sooner to a faster engine.
		w.Clients = cmp.Or(w.Clients, load.clients)
		w.Requests = slices.Clone(w.Requests)
		for i := range w.Requests {
			if r := &w.Requests[i]; change.ReusesAll && r.reusable.Valid {
				r.Cached = traces.Some(max(r.Cached.Value, r.reusable.Value))
			}
		}
		engine := NewEngine(m.Cost, limits)
		engine.RecordsTokens = true
		jobs := w.play(engine)
		for i := range jobs {
			if w.Requests[i].Counts {
				counted = append(counted, &jobs[i])
			}
		}
	}
	return counted
}
