package serving

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/percentile"
	"github.com/reprise/reprise/internal/wire"
)

func init() { register("kv_full", findKVFull) }

func findKVFull(j *judge) *Finding {
	capacity := valueOf(j.Setup.KVTokens)
	if j.Kind.FailsWhenKVIsFull {
		// Its context is all of its cache, unless that is divided among the slots, and then it cannot overflow.
		capacity = cmp.Or(capacity, valueOf(j.Setup.ContextTokens))
	}
	f := cmp.Or(j.findKVFailures(capacity), j.findKVWaits())
	if f == nil {
		return nil
	}
	need := engine.Need{Current: capacity, Wanted: j.kvThatWouldDo(capacity)}
	if capacity > 0 {
		f.Evidence += fmt.Sprintf(
			" The KV cache holds %d tokens, but the requests in flight need about %d.",
			capacity,
			need.Wanted,
		)
	}
	f.Title = "The KV cache is too small for the requests in flight"
	f.Changes = j.changes("kv_full", need)
	f.fix.KVTokens = need.Wanted
	f.Advice = adviseChanges(f.Changes, j.advice("kv_full",
		"Give the KV cache more memory or a smaller data type, use smaller weights, or add a replica."))
	return f
}

// findKVFailures looks for requests that the engine gave up together, when they filled its cache.
func (j *judge) findKVFailures(capacity int64) *Finding {
	const together = int64(250 * time.Millisecond)
	if !j.Kind.FailsWhenKVIsFull || capacity == 0 {
		return nil
	}
	aborted := slices.DeleteFunc(slices.Clone(j.Run.Requests), func(r *Request) bool { return !r.aborted })
	slices.SortFunc(aborted, func(a, b *Request) int { return cmp.Compare(a.End, b.End) })
	failures := len(aborted)
	overflowed := 0
	for len(aborted) > 0 {
		var tokens int64
		n := 0
		for ; n < len(aborted) && aborted[n].End-aborted[0].End <= together; n++ {
			tokens += j.Run.sizeOf(aborted[n])
		}
		if n > 1 && 10*tokens >= 8*capacity {
			overflowed += n
		}
		aborted = aborted[n:]
	}
	if overflowed < minRepeats || 2*overflowed < failures {
		return nil
	}
	return &Finding{
		Evidence: fmt.Sprintf("%d of %d requests failed, several at a time, when together they filled the cache.",
			overflowed, len(j.Run.Requests)),
		GainOf:  Failures,
		MaxGain: 1,
		Weight:  spoilsReplies,
	}
}

// sizeOf returns the tokens of a request's prompt and reply. One that failed has only its text to go by.
func (run *Run) sizeOf(r *Request) int64 {
	switch {
	case r.Input > 0 && !r.InputEstimated, r.promptBytes == 0:
		return r.Input + r.Output
	case run.countedBytes > 0:
		return int64(float64(r.promptBytes)*float64(run.countedTokens)/float64(run.countedBytes)) + r.Output
	default:
		return wire.EstimateTokens(r.promptBytes) + r.Output
	}
}

// findKVWaits looks for requests that were preempted, or that waited for room while a wider batch would have helped.
func (j *judge) findKVWaits() *Finding {
	if len(j.streamed) == 0 || !j.kvWasFull() {
		return nil
	}
	q := j.occupancy.queueAt(max(1, j.occupancy.width), j.streamed)
	if !j.wasPreempted() && (!j.isCostly(q) || !q.widerWouldHelp()) {
		return nil
	}
	f := &Finding{Cost: j.Run.queuedTime(), GainOf: MeanTTFT, MaxGain: j.boundQueueGain()}
	if j.wasPreempted() {
		f.Evidence = fmt.Sprintf(
			"The engine preempted requests %.0f times, which makes them wait and recompute their tokens.",
			*j.metrics.Preemptions)
		f.Cost += j.pausedTime()
		f.GainOf = MeanEndToEnd
		f.MaxGain = j.boundEndToEndGain()
	}
	if use := j.metrics.PeakKVUse; use != nil {
		f.Evidence = strings.TrimSpace(f.Evidence + fmt.Sprintf(
			" The cache was up to %.0f%% full, and waiting took %.0f%% of the total TTFT.",
			100**use, 100*j.Run.QueuedShare()))
	}
	return f
}

// wasPreempted reports whether preemptions were more than a rare event.
func (j *judge) wasPreempted() bool {
	count := j.metrics.Preemptions
	return count != nil && *count >= max(3, 0.02*float64(len(j.Run.Requests)))
}

// kvWasFull reports whether the engine's metrics show that requests lacked room in the cache.
func (j *judge) kvWasFull() bool {
	if j.wasPreempted() {
		return true
	}
	full := 0.9
	if capacity := valueOf(j.Setup.KVTokens); capacity > 0 {
		usual := float64(j.Run.totalInput()) / float64(max(1, j.Run.countSucceeded()))
		full = min(full, max(0.5, 1-usual/float64(capacity)))
	}
	limit := float64(valueOf(j.Setup.MaxBatch))
	blocked := 0
	for _, reading := range j.metrics.whileQueued {
		if reading.kvUse >= full && (limit == 0 || reading.running < limit) {
			blocked++
		}
	}
	return blocked >= 3 && 2*blocked >= len(j.metrics.whileQueued)
}

// kvThatWouldDo returns the tokens of as many requests as were in flight and may run at once. It is between one and
// a half and four times any known capacity, since a queue that keeps growing would fill any cache.
func (j *judge) kvThatWouldDo(capacity int64) int64 {
	var sizes, inFlight []int64
	for _, r := range j.Run.Requests {
		size := j.Run.sizeOf(r)
		if r.aborted {
			// Its reply had further to go.
			size += min(max(0, r.maxOutput-r.Output), capacity/2)
		}
		sizes = append(sizes, size)
		inFlight = append(inFlight, j.occupancy.at(r.Sent+(r.End-r.Sent)/2).inFlight)
	}
	width := percentile.Of(inFlight, 95)
	width = min(width, cmp.Or(valueOf(j.Setup.MaxBatch), width))
	wanted := width * percentile.Of(sizes, 90) * 5 / 4
	if capacity > 0 {
		wanted = min(max(wanted, capacity*3/2), max(4*capacity, 4*percentile.Of(sizes, 90)*5/4))
	}
	return roundUp(wanted, 1024)
}

// pausedTime sums what the gaps between chunks took beyond ten times the usual.
func (j *judge) pausedTime() (paused int64) {
	for _, gap := range gapsOf(j.streamed) {
		paused += max(0, gap.Length()-10*j.Run.usualGap)
	}
	return paused
}

// boundEndToEndGain returns the share of the mean end-to-end time that would go if no request waited, and each
// decoded as fast as the quickest did.
func (j *judge) boundEndToEndGain() float64 {
	var perToken []int64
	var ttft, total int64
	for _, r := range j.streamed {
		ttft += r.TTFT()
		total += r.End - r.Sent
		if r.Output > 1 {
			perToken = append(perToken, r.DecodeTime()/(r.Output-1))
		}
	}
	quickest := min(percentile.Of(perToken, 5), j.Run.usualGap)
	floor := float64(ttft)*(1-j.boundQueueGain()) + float64(quickest*countDecoded(j.streamed))
	return max(0, 1-floor/float64(max(1, total)))
}
