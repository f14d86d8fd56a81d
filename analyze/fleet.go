package analyze

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/reprise/reprise/analyze/internal/serving"
	"github.com/reprise/reprise/analyze/internal/summary"
	"github.com/reprise/reprise/traces"
)

// Fleet is how a run's work was divided among replicas.
type Fleet struct {
	// Routing is how the replay chose a replica for each request. It is empty if a router chose, or if the run's
	// manifest is lost.
	Routing string `json:"routing"`
	// Imbalance is the requests of the busiest replica over the mean of all, so 1 is even. It is nil if a router chose,
	// or if there were no requests.
	Imbalance *float64 `json:"imbalance"`
	// TokenImbalance is the same for input tokens. Behind a router it goes by what the workers looked up in their
	// caches. It is nil if that is not known.
	TokenImbalance *float64 `json:"token_imbalance"`
	// Replicas are in the order given. They are the target's URLs or, behind a router, the workers whose metrics were
	// read.
	Replicas []FleetReplica `json:"replicas"`
}

// FleetReplica is one server of a fleet. The fields down to TTFT are from the measured requests, and are nil behind a
// router. The others are from the server's metrics, as in [Replay], and are nil if those do not show them.
type FleetReplica struct {
	// Name is its address, without credentials, path or query.
	Name string `json:"name"`
	// Requests counts those that were sent to it, and Failed those of them that ended in an error.
	Requests *int64 `json:"requests"`
	Failed   *int64 `json:"failed"`
	// InputTokens, OutputTokens and CachedTokens are as in [Summary].
	InputTokens  *int64 `json:"input_tokens"`
	OutputTokens *int64 `json:"output_tokens"`
	CachedTokens *int64 `json:"cached_tokens"`
	// CachedShare is CachedTokens over the input of the requests that report them, from 0 to 1.
	CachedShare *float64 `json:"cached_share"`
	// TTFT is as in [Summary].
	TTFT *Distribution `json:"ttft_ns"`

	// PrefixQueries counts what it looked up in its prefix cache, usually in tokens.
	PrefixQueries *float64 `json:"prefix_queries"`
	// PrefixHitShare is its hits over those queries, from 0 to 1.
	PrefixHitShare *float64 `json:"prefix_hit_share"`
	// PeakQueued is the most requests that waited in its queue, and PeakRunning the most that it ran at once.
	PeakQueued  *float64 `json:"peak_queued"`
	PeakRunning *float64 `json:"peak_running"`
}

// describeFleet returns nil unless the requests went to several replicas, or the metrics of several were read.
func describeFleet(trace *traces.Trace, replay *Replay, sent summary.Replicas) *Fleet {
	fleet := &Fleet{}
	var names []string
	if replay != nil && replay.Engine.Fleet != nil {
		fleet.Routing = replay.Engine.Fleet.Routing
		names = slices.Clone(replay.Engine.Fleet.Replicas)
	}
	// Each shard of a run may have had addresses of its own.
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		fleet.Replicas = append(fleet.Replicas, describeReplica(name, cmp.Or(sent[name], &summary.Replica{})))
	}
	fleet.addMetrics(serving.ReadReplicaMetrics(trace, isMeasuredRound))
	if len(fleet.Replicas) == 0 {
		return nil
	}
	fleet.Imbalance = imbalance(fleet.Replicas, func(r *FleetReplica) *int64 { return r.Requests })
	if len(names) > 0 {
		fleet.TokenImbalance = imbalance(fleet.Replicas, func(r *FleetReplica) *int64 { return r.InputTokens })
	} else {
		fleet.TokenImbalance = imbalance(fleet.Replicas, func(r *FleetReplica) *float64 { return r.PrefixQueries })
	}
	return fleet
}

func describeReplica(name string, sent *summary.Replica) FleetReplica {
	return FleetReplica{
		Name:         name,
		Requests:     new(sent.Requests),
		Failed:       new(sent.Failed),
		InputTokens:  known(sent.Input),
		OutputTokens: known(sent.Output),
		CachedTokens: known(sent.Cache.Cached()),
		CachedShare:  known(sent.Cache.Share()),
		TTFT:         sample(sent.TTFT).distribution(),
	}
}

// addMetrics gives each replica the figures of its own metrics. Without replicas, the servers that were read are the
// workers behind a router, and become the replicas.
func (f *Fleet) addMetrics(servers []serving.ReplicaMetrics) {
	if len(f.Replicas) == 0 {
		for _, server := range servers {
			f.Replicas = append(f.Replicas, FleetReplica{Name: server.Name})
		}
	}
	for _, server := range servers {
		i := slices.IndexFunc(f.Replicas, func(r FleetReplica) bool { return r.Name == server.Name })
		if i < 0 {
			continue
		}
		replica := &f.Replicas[i]
		replica.PrefixQueries = server.PrefixQueries
		replica.PrefixHitShare = server.PrefixHitShare
		replica.PeakQueued = server.PeakQueued
		replica.PeakRunning = server.PeakRunning
	}
}

// imbalance returns the largest of the replicas' amounts over their mean, or nil if there is nothing to divide. A
// replica without the amount did none of the work.
func imbalance[T int64 | float64](replicas []FleetReplica, amount func(*FleetReplica) *T) *float64 {
	var largest, total T
	for i := range replicas {
		if value := amount(&replicas[i]); value != nil {
			largest = max(largest, *value)
			total += *value
		}
	}
	if total <= 0 {
		return nil
	}
	return new(float64(largest) * float64(len(replicas)) / float64(total))
}

// partialMetricsWarning returns a sentence if a run's metrics saw far less than its input, and otherwise "". Some
// routers pass a request for metrics on to one of their workers.
func (s *Summary) partialMetricsWarning() string {
	const leastShare = 0.7
	if s.Replay == nil || s.Replay.Status != traces.Complete || s.Replay.PrefixQueries == nil || s.InputTokens == nil {
		return ""
	}
	share := *s.Replay.PrefixQueries / float64(max(1, *s.InputTokens))
	isCounted := s.EstimatedRequests == 0 && s.Failed == 0 && s.Cancelled == 0
	if !isCounted || share == 0 || share >= leastShare {
		return ""
	}
	return fmt.Sprintf("the engine's metrics count only %.0f%% of the input, so they may be those of one worker "+
		"behind a router; give --metrics-url for each worker", 100*share)
}
