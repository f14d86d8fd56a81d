package serving

import (
	"fmt"

	"github.com/reprise/reprise/internal/engine"
)

func init() { register("batch_full", findBatchFull) }

func findBatchFull(j *judge) *Finding {
	q, found := j.queueAtBatchCap()
	if !found || !j.isCostly(q) || !q.widerWouldHelp() {
		return nil
	}
	f := &Finding{
		Title: fmt.Sprintf("The engine runs at most %d requests at once, and the others wait", q.width),
		Evidence: fmt.Sprintf("%d of %d requests found the batch full, with up to %d in flight. "+
			"Waiting for a place took %.0f%% of the total TTFT, not counting waits behind prefill.",
			q.requests, len(j.streamed), q.demand, 100*j.Run.shareOfTTFT(q.waited)),
		Cost:    q.waited,
		GainOf:  MeanTTFT,
		MaxGain: j.boundQueueGain(),
	}
	if q.width == 1 {
		f.Title = "The engine runs one request at a time, and the others wait"
	}
	wanted := q.wantedWidth()
	if !j.Kind.HasSlots {
		// A place that is not used takes no memory in a paged cache, so all that waited can have one.
		const usualCap = 256
		wanted = max(wanted, min(q.demand, usualCap))
	}
	f.fix.MaxBatch = wanted
	otherwise := fmt.Sprintf("Let the engine run %d requests at once. If its batch cap is already that high, "+
		"then its KV cache or a gateway is holding requests back.", wanted)
	if j.Setup.MaxBatch != nil || j.kvHadRoom() {
		f.Changes = j.changes("batch_full", engine.Need{Current: q.width, Wanted: wanted})
	}
	f.Advice = adviseChanges(f.Changes, otherwise)
	if len(f.Changes) > 0 {
		f.Advice += " That takes more memory for the KV cache, and each stream gets slower."
	}
	return f
}

// queueAtBatchCap returns the queue behind the engine's cap on requests. found is false unless that cap was reached.
func (j *judge) queueAtBatchCap() (q queue, found bool) {
	// Requests that were not streamed hold places unseen, and other models may have batches of their own.
	if j.occupancy.width == 0 || j.Run.SeveralModels || 10*len(j.streamed) < 9*j.Run.countSucceeded() {
		return queue{}, false
	}
	seen := j.occupancy.width
	if limit := valueOf(j.Setup.MaxBatch); limit > 0 {
		// A wider batch than the cap is that of several replicas.
		return j.occupancy.queueAt(limit, j.streamed), 10*seen >= 9*limit && seen <= limit+1
	}
	if running := j.metrics.PeakRunning; running != nil && int64(*running) > seen || j.kvWasFull() {
		return queue{}, false
	}
	q = j.occupancy.queueAt(seen, j.streamed)
	return q, q.showsCap()
}

// kvHadRoom reports whether it is known that the KV cache is not what limits the batch.
func (j *judge) kvHadRoom() bool {
	use := j.metrics.PeakKVUse
	return j.Kind.HasSlots || use != nil && *use < 0.5
}

func (run *Run) countSucceeded() (count int) {
	for _, r := range run.Requests {
		if r.Succeeded {
			count++
		}
	}
	return count
}
