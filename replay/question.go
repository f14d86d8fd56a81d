package replay

import (
	"errors"
	"slices"
	"time"

	"github.com/reprise/reprise/replay/internal/predict"
	"github.com/reprise/reprise/replay/internal/routing"
	"github.com/reprise/reprise/traces"
)

// Question is what [Predict] is asked.
type Question struct {
	// Workload is the traffic, at one load. Of its options, those count that say when requests leave, and Scale and
	// Cache. With an SLO, the answer is the fewest replicas that sustain it.
	Workload
	// Engines has at least one engine.
	Engines []MeasuredEngine

	// Replicas is the size of the fleet. Zero means the fewest that meet the SLO, or 1 without one.
	Replicas int
	// Routings, KVTokens, MaxBatches and BatchTokens list the settings to try. Only an SLO can choose among several. An
	// empty list means the engine's own setting, or every routing policy. A single limit also stands for that of a
	// measured run that states none, unless the run shows otherwise.
	Routings                          []string
	KVTokens, MaxBatches, BatchTokens []int64

	// OnActivity, unless nil, is called before each step of the work for an engine. The activity is a phrase for
	// people, such as "fitting the model".
	OnActivity func(engine, activity string)
}

// MeasuredEngine is one engine on one kind of hardware, with what was measured of it.
type MeasuredEngine struct {
	// Name labels its prediction.
	Name string
	// Runs has at least one run.
	Runs []MeasuredRun
	// Price is what one replica costs for an hour, or 0.
	Price float64
}

// MeasuredRun is a run, a capture, another tool's benchmark or a table of latencies.
type MeasuredRun struct {
	// Name labels its loads.
	Name string
	// Trace may have several trials. The caller closes it.
	Trace *traces.Trace
	// Steps has the steps of its profile, if there is one.
	Steps []ProfiledStep
	// LeastStep is the time that its hardware needs to read its model's weights once, or 0 if that is not known.
	LeastStep time.Duration
}

// ProfiledStep is a step in which some requests decoded, and none prefilled.
type ProfiledStep struct {
	// Requests counts them.
	Requests int64
	// Time is what the step took under the profiler.
	Time time.Duration
}

// maxCandidates is the most combinations of limits that are tried.
const maxCandidates = 64

// Check returns the first mistake in a question. It reads no trace.
func (q *Question) Check() error {
	if err := q.check(nil); err != nil {
		return err
	}
	for _, name := range q.Routings {
		if _, err := routing.Parse(name); err != nil {
			return err
		}
	}
	combinations := max(1, len(q.KVTokens)) * max(1, len(q.MaxBatches)) * max(1, len(q.BatchTokens))
	switch {
	case len(q.withDefaults().levels()) > 1:
		return errors.New("a prediction is for one load; with --slo it also gives the replicas for other loads")
	case q.Cache == CacheAsIs:
		return errors.New("a prediction begins with empty caches, so --cache is fresh or none")
	case q.Replicas < 0 || q.Replicas > predict.MaxReplicas:
		return errors.New("--replicas must be from 1 to 4,096")
	case !allWithin(1, 1<<40, slices.Concat(q.KVTokens, q.MaxBatches, q.BatchTokens)...):
		return errors.New("--kv-tokens, --max-batch and --batch-tokens must be from 1 to about a trillion")
	case combinations > maxCandidates:
		return errors.New("--kv-tokens, --max-batch and --batch-tokens can make at most 64 combinations")
	case (combinations > 1 || len(q.Routings) > 1) && !q.searches():
		return errors.New("add --slo to choose among several settings")
	}
	return nil
}
