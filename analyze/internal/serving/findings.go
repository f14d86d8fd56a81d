package serving

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/traces"
)

// Measure names what a gain is a share of. Its values are those of analyze.GainMeasure.
type Measure string

// The measures of a gain.
const (
	MeanTTFT     Measure = "ttft.mean"
	MeanEndToEnd Measure = "e2e.mean"
	TailChunkGap Measure = "chunk_gap.p99"
	Failures     Measure = "failures"
	NoMeasure    Measure = "none"
)

// Finding is something to change that a run, or its engine's setup, shows without a profile.
type Finding struct {
	ID                      engine.FindingID
	Title, Evidence, Advice string
	// Cost is the time that all the requests lost together, or 0 if that is not known.
	Cost int64
	// MaxGain is the largest share of GainOf that a fix could save.
	MaxGain float64
	GainOf  Measure
	// PredictedGain is the share that a model of the engine saves, if one applies.
	PredictedGain traces.Optional[float64]
	// Weight ranks the finding, also among those of a profile. Unless its rule sets it, it is Cost as a share of all
	// the requests' time. One that spoils replies weighs more than 1.
	Weight float64
	// Changes holds the settings to try together, the main one first. It is empty if no setting would help.
	Changes []engine.Change
	// fix is what the advice comes to in that model. It is zero if the model has no such change.
	fix batching.Change
}

// spoilsReplies is the weight of a finding that makes replies wrong or missing, which is worse than any slowness.
const spoilsReplies = 2

// Input is what the rules judge.
type Input struct {
	// Run has been through [Run.Estimate]. It has no requests if there is only a log or a profile.
	Run *Run
	// Kind is never nil.
	Kind       *engine.Kind
	Deployment engine.Deployment
	Setup      traces.Setup
	// Log is nil without one. Profiled is set if there is also a profile of the GPUs.
	Log      *engine.Log
	Profiled bool
	// ShowText lets the evidence quote prompts.
	ShowText bool
}

// rule looks for one finding. Each is in a file that is named after its id.
type rule struct {
	id engine.FindingID
	// find returns nil unless the input shows the fault.
	find func(*judge) *Finding
}

// rules lists every rule, in the order of their ids.
var rules []rule

func register(id engine.FindingID, find func(*judge) *Finding) {
	rules = append(rules, rule{id: id, find: find})
	slices.SortFunc(rules, func(a, b rule) int { return cmp.Compare(a.id, b.id) })
}

// judge holds the input, and what several rules need to know of it.
type judge struct {
	Input
	// totalTime sums the requests' times from their sending to their end.
	totalTime int64
	// streamed has the requests that were streamed to their end.
	streamed  []*Request
	metrics   Metrics
	occupancy *occupancy
	// cut says which prompts the engine cut.
	cut truncation.Verdict
	// lostToAttribution is nil unless Claude Code's attribution block explains the cache's misses.
	lostToAttribution recomputed
}

// Find returns what the input shows, the weightiest first. It may take the requests out of the run, so it must be the
// last to need them.
func Find(in Input) []Finding {
	// The user may have named an engine that the trace does not show.
	in.Run.forgetFalseZeros(in.Kind)
	j := &judge{Input: in, streamed: in.Run.Streamed(), occupancy: cmp.Or(in.Run.occupancy, &occupancy{})}
	j.cut = in.Run.prompts.Judge(traces.Engine{Name: in.Kind.Name, ContextTokens: valueOf(in.Setup.ContextTokens)})
	if in.Run.Trace != nil && len(in.Run.Requests) > 0 {
		j.metrics = in.Run.readOwnMetrics()
	}
	for _, r := range in.Run.Requests {
		j.totalTime += r.End - r.Sent
	}
	j.lostToAttribution = j.findAttributionKept()
	var found []Finding
	for _, r := range rulesFor(in.Run.Trace) {
		f := r.find(j)
		if f == nil {
			continue
		}
		f.ID = r.id
		f.Weight = cmp.Or(f.Weight, float64(f.Cost)/float64(max(1, j.totalTime)))
		found = append(found, *f)
	}
	j.predictGains(found)
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.Weight, a.Weight) })
	return found
}
