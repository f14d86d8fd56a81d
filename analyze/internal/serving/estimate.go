package serving

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/percentile"
)

// Estimate divides each request's latency by the times of the run alone. It errs towards too little queueing, and
// too few stalls.
func (run *Run) Estimate() {
	var withChunks []*Request
	for _, r := range run.Requests {
		if r.HasChunks() {
			withChunks = append(withChunks, r)
		}
	}
	boundPrefills(withChunks)
	run.occupancy = newOccupancy(run.Requests)
	if q := run.occupancy.queueAt(max(1, run.occupancy.width), withChunks); q.showsCap() {
		// In a steady queue no prompt is ever served alone, but none is begun before there is room for it.
		for _, r := range withChunks {
			r.Prefill = min(r.Prefill, r.Sent+r.TTFT()-q.lastFull(r))
		}
	}
	allowances := allowPrefills(withChunks)
	crowded := crowdedTimes(run.Requests)
	for i, r := range withChunks {
		// The hardest prompts have no equal to bound them, but take at most twice as long as their near likes.
		r.Prefill = min(r.Prefill, 2*allowances[i])
		if r.ReportedPrefill > 0 {
			r.Prefill = min(r.ReportedPrefill, r.TTFT())
		}
		// A request can have queued only while another was in flight.
		mayHaveQueued := timeline.Covered(crowded, r.prefilling())
		r.Queued = min(r.TTFT()-r.Prefill, mayHaveQueued)
		if r.ReportedPrefill == 0 {
			r.Prefill = r.TTFT() - r.Queued
		}
		if excess := r.TTFT() - mayHaveQueued - allowances[i]; excess > max(allowances[i], minUnexplained) {
			r.UnexplainedWait = excess
			r.Prefill = min(r.Prefill, r.TTFT()-r.Queued-excess)
		}
	}
	prefills := timesIn(withChunks, (*Request).ownPrefill)
	run.usualGap = usualGap(withChunks, prefills)
	findStalls(withChunks, prefills, run.usualGap)
}

// minUnexplained is the shortest delay that needs a cause. Shorter ones are the jitter of any machine.
const minUnexplained = int64(100 * time.Millisecond)

// allowPrefills returns how long each request's prompt may take by itself: the quickest TTFT of any prompt that was
// nearly as long or longer, and surely had nearly as much to compute.
func allowPrefills(requests []*Request) []int64 {
	examples := slices.SortedFunc(slices.Values(requests), func(a, b *Request) int {
		return cmp.Compare(b.Computed, a.Computed)
	})
	hardestFirst := make([]int, len(requests))
	for i := range hardestFirst {
		hardestFirst[i] = i
	}
	slices.SortFunc(hardestFirst, func(a, b int) int {
		return cmp.Compare(requests[b].mayCompute(), requests[a].mayCompute())
	})
	// quickest is by the number of bits in a prompt's length.
	quickest := slices.Repeat([]int64{math.MaxInt64}, 64)
	allowances := make([]int64, len(requests))
	for _, i := range hardestFirst {
		r := requests[i]
		for len(examples) > 0 && examples[0].Computed > 0 && examples[0].Computed >= r.mayCompute()/5*4 {
			size := bits.Len64(uint64(max(0, examples[0].Input)))
			quickest[size] = min(quickest[size], examples[0].TTFT())
			examples = examples[1:]
		}
		allowances[i] = r.TTFT()
		if r.Input > 0 {
			allowances[i] = min(r.TTFT(), slices.Min(quickest[bits.Len64(uint64(r.Input/5*4)):]))
		}
	}
	return allowances
}

// boundPrefills sets each Prefill to the quickest TTFT of any prompt that was about as long or longer, and
// had at least as much to compute.
func boundPrefills(requests []*Request) {
	// quickest is by the number of bits in a prompt's length.
	quickest := slices.Repeat([]int64{math.MaxInt64}, 64)
	mostComputedFirst := slices.SortedStableFunc(slices.Values(requests), func(a, b *Request) int {
		return cmp.Or(cmp.Compare(b.Computed, a.Computed), cmp.Compare(a.TTFT(), b.TTFT()))
	})
	for _, r := range mostComputedFirst {
		r.Prefill = r.TTFT()
		if r.Computed > 0 {
			size := bits.Len64(uint64(max(0, r.Input)))
			quickest[size] = min(quickest[size], r.TTFT())
			r.Prefill = slices.Min(quickest[size:])
		}
	}
}

// crowdedTimes returns the union of the times at which two or more requests were in flight.
func crowdedTimes(requests []*Request) []timeline.Interval {
	var crowded []timeline.Interval
	busyUntil := int64(math.MinInt64)
	bySending := slices.SortedFunc(slices.Values(requests), func(a, b *Request) int {
		return cmp.Compare(a.Sent, b.Sent)
	})
	for _, r := range bySending {
		if r.Sent < busyUntil {
			crowded = timeline.Extend(crowded, timeline.Interval{Start: r.Sent, End: min(busyUntil, r.End)})
		}
		busyUntil = max(busyUntil, r.End)
	}
	return crowded
}

// findStalls counts the excess of each gap between chunks that is over twice the usual, as far as it
// coincides with a prefill. A very long gap is unexplained as far as no request awaited its first token then.
func findStalls(requests []*Request, prefills []timeline.Interval, usual int64) {
	if usual == 0 {
		return
	}
	awaiting := timesIn(requests, (*Request).prefilling)
	for r, gap := range gapsOf(requests) {
		if gap.Length() <= 2*usual {
			continue
		}
		if prefilling := timeline.Covered(prefills, gap); prefilling > usual {
			stall := min(gap.Length()-usual, prefilling)
			r.Stalls.Total += stall
			r.Stalls.Longest = max(r.Stalls.Longest, stall)
		}
		// Where a chunk has many tokens, as a tool call that was held back has, a long gap is their decoding.
		hasEveryToken := r.HasTPOT && r.Output <= 2*int64(r.chunks.count)
		rest := gap.Length() - usual - timeline.Covered(awaiting, gap)
		if hasEveryToken && rest > max(20*usual, minUnexplained) {
			r.UnexplainedPauses += rest
		}
	}
}

// usualGap returns the median gap between chunks while no prompt was prefilled, or 0 if there is none.
func usualGap(requests []*Request, prefills []timeline.Interval) int64 {
	const maxSamples = 1 << 20
	var undisturbed []int64
	for _, gap := range gapsOf(requests) {
		if gap.Length() > 0 && timeline.Covered(prefills, gap) == 0 {
			undisturbed = append(undisturbed, gap.Length())
		}
		if len(undisturbed) == maxSamples {
			break
		}
	}
	return percentile.Of(undisturbed, 50)
}
