package serving

import (
	"slices"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/traces"
)

// Metrics sums up readings of an engine's metrics. Each field is nil if the engine does not report it.
type Metrics struct {
	// PeakQueued and PeakRunning are the most requests that waited, and that ran, at once.
	PeakQueued, PeakRunning *float64
	// PeakKVUse is the largest share of the KV cache that was in use.
	PeakKVUse *float64
	// PrefixQueries counts what was looked up in the prefix cache.
	PrefixQueries *float64
	// PrefixHitShare is the hits in the prefix cache over its queries. It is also nil if there were no queries.
	PrefixHitShare *float64
	// Preemptions counts the times that the engine set a running request aside.
	Preemptions *float64
	// AcceptanceRate is the share of the drafts' tokens that were accepted, and AcceptanceLength the tokens that
	// one draft yields, with the one that the model adds. Both are also nil if nothing was drafted.
	AcceptanceRate, AcceptanceLength *float64
	// AcceptanceIsSampled is set if either is the mean of a gauge's readings, and not a ratio of counters.
	AcceptanceIsSampled bool

	// whileQueued has the readings in which requests waited, and which show the use of the KV cache.
	whileQueued []queuedReading
}

type queuedReading struct{ kvUse, running float64 }

// ReadMetrics sums up the readings that the wanted writers took during an interval of Unix time. If some cannot
// be read, it adds a warning to the trace.
func ReadMetrics(trace *traces.Trace, wanted func(*traces.Manifest) bool, during timeline.Interval) Metrics {
	var m Metrics
	var hits, queries *float64
	var drafts speculation
	for _, manifest := range trace.Manifests() {
		readings, err := trace.EngineSamples(manifest.Writer)
		if err != nil {
			trace.Note("the engine's metrics could not be read: " + err.Error())
		}
		if !wanted(&manifest) {
			continue
		}
		readings = slices.DeleteFunc(readings, func(reading traces.EngineSample) bool {
			return reading.At.UnixNano() < during.Start || reading.At.UnixNano() > during.End
		})
		for i, reading := range readings {
			m.PeakQueued = higherReading(m.PeakQueued, reading.Queued)
			m.PeakRunning = higherReading(m.PeakRunning, reading.Running)
			m.PeakKVUse = higherReading(m.PeakKVUse, reading.KVUse)
			if reading.Queued != nil && *reading.Queued > 0 && reading.KVUse != nil && reading.Running != nil {
				m.whileQueued = append(m.whileQueued, queuedReading{*reading.KVUse, *reading.Running})
			}

			// The first reading is its own predecessor, so that a counter counts from there.
			before := readings[max(0, i-1)]
			hits = addRise(hits, before.PrefixHits, reading.PrefixHits)
			queries = addRise(queries, before.PrefixQueries, reading.PrefixQueries)
			m.Preemptions = addRise(m.Preemptions, before.Preemptions, reading.Preemptions)
			drafts.add(before, reading)
		}
	}
	if hits != nil && queries != nil && *queries > 0 {
		m.PrefixHitShare = new(*hits / *queries)
	}
	m.PrefixQueries = queries
	drafts.conclude(&m)
	return m
}

// higherReading returns the higher of a gauge's peak so far and its next value. Either is nil if it is not known.
func higherReading(peak, value *float64) *float64 {
	if value != nil && (peak == nil || *value > *peak) {
		return value
	}
	return peak
}

// addRise returns a total plus the rise between two readings of a counter. Each is nil if it is not known. A counter
// that appeared or fell between the readings has started again from 0.
func addRise(total, before, after *float64) *float64 {
	if after == nil {
		return total
	}
	rise := *after
	if before != nil && *after >= *before {
		rise -= *before
	}
	if total == nil {
		return new(rise)
	}
	return new(*total + rise)
}
