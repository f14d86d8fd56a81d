package analyze

import (
	"math"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// Replay is how a run was made, and what its engine said of itself meanwhile.
//
// The engine's figures are from readings of its metrics a second apart. They cover the warm-up and any other clients
// of the engine too. Each is nil if the engine does not report it.
type Replay struct {
	// Status is Complete only if every round and shard is.
	Status traces.Status `json:"status"`
	// Reason explains a status other than Complete. It is empty if there is nothing to say.
	Reason string `json:"reason,omitempty"`
	// Crash is why the engine crashed, by its log. It is empty if it did not, or if that does not say.
	Crash string `json:"crash,omitempty"`
	// Rounds counts the measured rounds.
	Rounds int64 `json:"rounds"`
	// Engine is the server of the first round that is not complete, or else of the first round.
	Engine traces.Engine `json:"engine"`
	// Settings are the replay's options in that same round.
	Settings traces.Settings `json:"settings"`

	// Conditions has, for each round that recorded them, what else the machine did and the target's own speed.
	Conditions []traces.Conditions `json:"conditions"`
	// OtherCPUs is the mean number of the replayer's CPUs that programs other than it and the target used meanwhile.
	OtherCPUs *float64 `json:"other_cpus"`

	// PeakQueued is the most requests that waited in the engine's queue.
	PeakQueued *float64 `json:"peak_queued"`
	// PeakRunning is the most requests that the engine ran at once.
	PeakRunning *float64 `json:"peak_running"`
	// PeakKVUse is the largest share of the KV cache that was in use, from 0 to 1.
	PeakKVUse *float64 `json:"peak_kv_use"`
	// PrefixQueries counts what the engine looked up in its prefix cache, usually in tokens.
	PrefixQueries *float64 `json:"prefix_queries"`
	// PrefixHitShare is the hits in the engine's prefix cache over its queries, from 0 to 1. It is also nil if
	// there were no queries.
	PrefixHitShare *float64 `json:"prefix_hit_share"`
	// Preemptions counts the times that the engine set a running request aside.
	Preemptions *float64 `json:"preemptions"`
	// Speculation is nil unless the engine's metrics show that it drafted tokens.
	Speculation *Speculation `json:"speculation"`
}

// Speculation is how well an engine's drafts were accepted. A figure that its metrics do not give is nil.
type Speculation struct {
	// AcceptanceRate is the accepted tokens over the drafted ones, from 0 to 1.
	AcceptanceRate *float64 `json:"acceptance_rate"`
	// AcceptanceLength is the tokens that one draft yields: those that were accepted, and the one that the model adds.
	AcceptanceLength *float64 `json:"acceptance_length"`
	// Sampled is set if a figure is the mean of a gauge's readings, and so an estimate.
	Sampled bool `json:"sampled"`
}

func describeSpeculation(m serving.Metrics) *Speculation {
	if m.AcceptanceRate == nil && m.AcceptanceLength == nil {
		return nil
	}
	return &Speculation{
		AcceptanceRate:   m.AcceptanceRate,
		AcceptanceLength: m.AcceptanceLength,
		Sampled:          m.AcceptanceIsSampled,
	}
}

// describeReplay returns nil for a trace that no replay wrote.
func describeReplay(trace *traces.Trace) *Replay {
	var measured []traces.Manifest
	rounds := map[int64]bool{}
	for _, manifest := range trace.Manifests() {
		if isMeasuredRound(&manifest) {
			measured = append(measured, manifest)
			rounds[manifest.Settings.Round] = true
		}
	}
	if len(measured) == 0 {
		return nil
	}
	shown := firstIncomplete(measured)
	status, reason := trace.Status()
	metrics := serving.ReadMetrics(trace, isMeasuredRound, timeline.Interval{Start: math.MinInt64, End: math.MaxInt64})
	return &Replay{
		Status:         status,
		Reason:         reason,
		Crash:          engine.StoredCrash(shown.Engine),
		Rounds:         int64(len(rounds)),
		Engine:         shown.Engine,
		Settings:       shown.Settings,
		Conditions:     conditionsOf(trace),
		OtherCPUs:      otherCPUs(conditionsOf(trace)),
		PeakQueued:     metrics.PeakQueued,
		PeakRunning:    metrics.PeakRunning,
		PeakKVUse:      metrics.PeakKVUse,
		PrefixQueries:  metrics.PrefixQueries,
		PrefixHitShare: metrics.PrefixHitShare,
		Preemptions:    metrics.Preemptions,
		Speculation:    describeSpeculation(metrics),
	}
}

// isMeasuredRound reports whether a writer is a replay's, and not its profiled round.
func isMeasuredRound(manifest *traces.Manifest) bool {
	return manifest.Settings.Target != "" && manifest.Profile == nil
}

// firstIncomplete returns the first manifest that is not complete, or the very first if all are.
func firstIncomplete(manifests []traces.Manifest) traces.Manifest {
	for _, manifest := range manifests {
		if manifest.Status != traces.Complete {
			return manifest
		}
	}
	return manifests[0]
}
