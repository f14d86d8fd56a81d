package serving

import (
	"cmp"
	"slices"

	"github.com/reprise/reprise/internal/batching"
	"github.com/reprise/reprise/internal/truncation"
	"github.com/reprise/reprise/traces"
)

// modelledMeasures has the measures of a gain that a model of the engine can give.
var modelledMeasures = map[Measure]batching.Measure{
	MeanTTFT:     batching.MeanTTFT,
	MeanEndToEnd: batching.MeanEndToEnd,
	TailChunkGap: batching.TailGap,
}

// predictGains fits a model of the engine to the run, and plays the run again with each finding's fix.
func (j *judge) predictGains(found []Finding) {
	isModelled := func(f Finding) bool { return f.fix != batching.Change{} && modelledMeasures[f.GainOf] != nil }
	// The model is of one engine with one model, and counts only the requests that succeed.
	if j.Run.Trace == nil || !slices.ContainsFunc(found, isModelled) || j.Run.SeveralModels ||
		10*j.Run.countSucceeded() < 9*len(j.Run.Requests) {
		return
	}
	// The model reads the requests in its own way, and there is no room for a million of them twice.
	j.dropRequests()
	load, err := batching.Read(j.Run.Trace)
	if err != nil {
		return // The findings keep their bounds.
	}
	// The setup may have more than the run stores, from a log.
	load.Stated.KVTokens = cmp.Or(valueOf(j.Setup.KVTokens), load.Stated.KVTokens)
	load.Stated.MaxBatch = cmp.Or(valueOf(j.Setup.MaxBatch), load.Stated.MaxBatch)
	load.Stated.BatchTokens = cmp.Or(valueOf(j.Setup.BatchTokens), load.Stated.BatchTokens)
	model := batching.Fit(batching.Evidence{Loads: []batching.Load{load}})
	for i := range found {
		f := &found[i]
		if !isModelled(*f) {
			continue
		}
		// No gain means that the model does not have the fault that the rule saw.
		if gain, ok := model.Gain(f.fix, modelledMeasures[f.GainOf]); ok && gain >= 0.005 {
			f.PredictedGain = traces.Some(min(gain, f.MaxGain))
		}
	}
}

// dropRequests frees what the judge and its run hold for each request.
func (j *judge) dropRequests() {
	j.Run.Requests = nil
	j.Run.occupancy = nil
	j.Run.prompts = truncation.Survey{}
	*j = judge{Input: j.Input}
}
