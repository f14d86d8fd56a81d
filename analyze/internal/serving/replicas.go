package serving

import (
	"slices"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/traces"
)

// ReplicaMetrics sums up the readings of one of several servers. Each figure is nil if the server does not report it.
type ReplicaMetrics struct {
	Name string
	// PrefixQueries counts what it looked up in its prefix cache.
	PrefixQueries *float64
	// These are as in [Metrics].
	PrefixHitShare, PeakQueued, PeakRunning *float64

	prefixHits *float64
}

// ReadReplicaMetrics sums up the wanted writers' readings for each server. It returns nil unless several were read.
func ReadReplicaMetrics(trace *traces.Trace, wanted func(*traces.Manifest) bool) []ReplicaMetrics {
	var servers []ReplicaMetrics
	for _, manifest := range trace.Manifests() {
		if !wanted(&manifest) {
			continue
		}
		readings, _ := trace.FleetSamples(manifest.Writer) // ReadMetrics warns of any error.
		latest := map[string]traces.EngineSample{}
		for _, reading := range readings {
			for _, own := range reading.Replicas {
				i := slices.IndexFunc(servers, func(s ReplicaMetrics) bool { return s.Name == own.Replica })
				if i < 0 {
					i = len(servers)
					servers = append(servers, ReplicaMetrics{Name: own.Replica})
				}
				before, hasEarlier := latest[own.Replica]
				if !hasEarlier {
					before = own.EngineSample
				}
				servers[i].add(before, own.EngineSample)
				latest[own.Replica] = own.EngineSample
			}
		}
	}
	return servers
}

func (m *ReplicaMetrics) add(before, reading traces.EngineSample) {
	m.PeakQueued = higherReading(m.PeakQueued, reading.Queued)
	m.PeakRunning = higherReading(m.PeakRunning, reading.Running)
	m.prefixHits = addRise(m.prefixHits, before.PrefixHits, reading.PrefixHits)
	m.PrefixQueries = addRise(m.PrefixQueries, before.PrefixQueries, reading.PrefixQueries)
	if m.prefixHits != nil && m.PrefixQueries != nil && *m.PrefixQueries > 0 {
		m.PrefixHitShare = new(*m.prefixHits / *m.PrefixQueries)
	}
}

// fleetRules lists the rules that hold for a fleet too. The others take all the requests to share one batch and one
// cache.
var fleetRules = []engine.FindingID{"prefix_broken", "prompt_truncated", "weights_on_cpu"}

// rulesFor returns the rules that can judge a trace, which may be nil. It notes on the trace if that is not all.
func rulesFor(trace *traces.Trace) []rule {
	isFleet := func(m traces.Manifest) bool { return m.Engine.Fleet != nil }
	if trace == nil || !slices.ContainsFunc(trace.Manifests(), isFleet) {
		return rules
	}
	trace.Note("the run covers several replicas, so the findings about one engine's batch or cache were not checked; " +
		"to check them, replay against one replica at its share of the --load")
	return slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !slices.Contains(fleetRules, r.id) })
}
