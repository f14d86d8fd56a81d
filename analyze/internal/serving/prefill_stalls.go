package serving

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
	"github.com/reprise/reprise/internal/engine"
	"github.com/reprise/reprise/internal/percentile"
)

func init() { register("prefill_stalls", findPrefillStalls) }

const (
	// minStall is the shortest pause that a reader notices.
	minStall = int64(200 * time.Millisecond)
	// minStallTokens is the smallest step that is worth dividing. Smaller ones use a GPU badly.
	minStallTokens = 1536
)

func findPrefillStalls(j *judge) *Finding {
	const minOfDecode, maxPrefilling = 0.2, 0.7
	usual := j.Run.usualGap
	long := max(minStall, 10*usual)
	var stalled, decoding int64
	for _, r := range j.streamed {
		stalled += r.Stalls.Total
		decoding += r.DecodeTime()
	}
	// An engine that hardly gets out of prefill is overloaded, and smaller chunks would only spread the pauses.
	if usual == 0 || float64(stalled) < minOfDecode*float64(decoding) || j.prefillingShare() > maxPrefilling {
		return nil
	}
	tail, pauses := j.tailOfGaps(long)
	steps := j.stallingSteps(pauses)
	if tail < long || len(steps) < minRepeats {
		return nil
	}
	step := percentile.Of(steps, 50)
	wanted := max(512, int64(1)<<(bits.Len64(uint64(step/4))-1))
	f := &Finding{
		Title: "Streams pause while long prompts are prefilled",
		Evidence: fmt.Sprintf(
			"%d prompts were prefilled in steps of about %d tokens. The gap between chunks is usually "+
				"%v, but %v at p99, and the pauses took %.0f%% of the decode time.",
			len(steps),
			step,
			roughly(usual),
			roughly(tail),
			percentOf(stalled, decoding),
		),
		Cost:   stalled,
		GainOf: TailChunkGap,
		// A chunk early in a prompt attends to less, so it may take as little as half of its share.
		MaxGain: 1 - max(float64(usual)/float64(tail), float64(wanted)/float64(slices.Max(steps))/2),
		// Smaller chunks spread the pauses, and take little from their sum.
		Weight:  float64(stalled) / float64(max(1, j.totalTime)) / 4,
		Changes: j.changes("prefill_stalls", engine.Need{Current: valueOf(j.Setup.BatchTokens), Wanted: wanted}),
	}
	f.fix.BatchTokens = wanted
	general := fmt.Sprintf("Prefill in chunks of %d tokens.", wanted)
	f.Advice = adviseChanges(f.Changes, j.advice("prefill_stalls", general)) +
		" The pauses then get shorter but more frequent, and long prompts wait a little longer for their first token."
	return f
}

// prefillingShare returns the part of the time with requests in flight in which a prompt was being prefilled.
func (j *judge) prefillingShare() float64 {
	prefilling := timeline.Total(timesIn(j.streamed, (*Request).ownPrefill))
	var busy int64
	for _, s := range j.occupancy.stretches {
		busy += s.Length()
	}
	return float64(prefilling) / float64(max(1, busy))
}

// tailOfGaps returns the gaps between chunks that are at least long, by their ends, and the 99th percentile of all
// the gaps. That is 0 if it is not among the long ones.
func (j *judge) tailOfGaps(long int64) (tail int64, pauses []timeline.Interval) {
	var lengths []int64
	all := 0
	for _, gap := range gapsOf(j.streamed) {
		all++
		if gap.Length() >= long {
			pauses = append(pauses, gap)
			lengths = append(lengths, gap.Length())
		}
	}
	slices.SortFunc(pauses, func(a, b timeline.Interval) int { return cmp.Compare(a.End, b.End) })
	slices.Sort(lengths)
	if rank := percentile.Rank(all, 99) - (all - len(lengths)); rank > 0 {
		tail = lengths[rank-1]
	}
	return tail, pauses
}

// stallingSteps estimates, for each long prompt that paused a stream, the tokens of its longest step. It leaves out
// the tokens that a working cache would have spared.
func (j *judge) stallingSteps(pauses []timeline.Interval) (steps []int64) {
	for _, r := range j.streamed {
		if r.Computed-r.missed()-r.lostToBreak() < minStallTokens {
			continue
		}
		prefill := r.ownPrefill()
		var longest int64
		first := sort.Search(len(pauses), func(i int) bool { return pauses[i].End > prefill.Start })
		for _, pause := range pauses[first:] {
			if pause.End > prefill.End+prefill.Length() {
				break
			}
			longest = max(longest, min(pause.End, prefill.End)-max(pause.Start, prefill.Start))
		}
		step := int64(float64(r.Computed) * float64(longest) / float64(max(1, prefill.Length())))
		step = min(step, cmp.Or(valueOf(j.Setup.BatchTokens), step))
		if step >= minStallTokens {
			steps = append(steps, step)
		}
	}
	return steps
}

// roughly rounds a time to about three digits.
func roughly(ns int64) time.Duration {
	unit := int64(1)
	for ns/unit >= 1000 {
		unit *= 10
	}
	return time.Duration(ns).Round(time.Duration(unit))
}
