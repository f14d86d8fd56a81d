package batching

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"sort"
)

// minSteps is the fewest steps of one size whose mean counts.
const minSteps = 20

// StepTally sums steps by their sizes, a bin for each doubling. The zero value is empty.
type StepTally struct {
	bins map[stepSize]*stepSum
}

// stepSize has the number of binary digits of each count of a batch.
type stepSize struct{ prefill, decoding, context int }

type stepSum struct {
	SeenStep
	steps int64
}

// Add counts a step.
func (t *StepTally) Add(step SeenStep) {
	digits := func(n int64) int { return bits.Len64(uint64(n)) } //nolint:gosec // A count is not negative.
	size := stepSize{digits(step.Prefill), digits(step.Decoding), digits(step.Context)}
	if t.bins == nil {
		t.bins = map[stepSize]*stepSum{}
	}
	if t.bins[size] == nil {
		t.bins[size] = &stepSum{}
	}
	sum := t.bins[size]
	sum.Prefill += step.Prefill
	sum.Attended += step.Attended
	sum.Decoding += step.Decoding
	sum.Context += step.Context
	sum.Seconds += step.Seconds
	sum.Profiled = step.Profiled
	sum.steps++
}

// Means returns the mean step of each size that was seen often enough.
func (t *StepTally) Means() []SeenStep {
	sizes := slices.SortedFunc(maps.Keys(t.bins), func(a, b stepSize) int {
		return cmp.Or(a.prefill-b.prefill, a.decoding-b.decoding, a.context-b.context)
	})
	var means []SeenStep
	for _, size := range sizes {
		sum := t.bins[size]
		if sum.steps < minSteps || sum.Seconds <= 0 {
			continue
		}
		mean := func(total int64) int64 { return (total + sum.steps/2) / sum.steps }
		means = append(means, SeenStep{
			Batch: Batch{
				Prefill:  mean(sum.Prefill),
				Attended: mean(sum.Attended),
				Decoding: mean(sum.Decoding),
				Context:  mean(sum.Context),
			},
			Seconds:  sum.Seconds / float64(sum.steps),
			Profiled: sum.Profiled,
		})
	}
	return means
}

// steps returns the decode steps that the chunk times show.
func (r *reader) steps() []SeenStep {
	var tally StepTally
	for _, w := range r.inOrder {
		w.tallySteps(&tally)
	}
	return tally.Means()
}

// moment is how a window stood from a time until the next moment.
type moment struct {
	at float64
	// waiting counts the requests that had no token yet, and decoding the others.
	waiting, decoding int64
	// context sums the decoding requests' mean lengths.
	context int64
}

// tallySteps adds the gaps between tokens in which no request came, began, ended or waited. Each is one plain decode
// step.
func (w *readWindow) tallySteps(tally *StepTally) {
	moments := w.moments()
	for i, tokens := range w.tokenTimes {
		sent := w.Requests[i].Sent
		for n := 1; n < len(tokens) && w.Requests[i].Counts; n++ {
			from := sent + tokens[n-1].Seconds()
			to := sent + tokens[n].Seconds()
			next := sort.Search(len(moments), func(m int) bool { return moments[m].at > from })
			if next == 0 || next == len(moments) || moments[next].at < to || moments[next-1].waiting > 0 {
				continue
			}
			now := moments[next-1]
			tally.Add(SeenStep{Batch: Batch{Decoding: now.decoding, Context: now.context}, Seconds: to - from})
		}
	}
}

func (w *readWindow) moments() []moment {
	moments := make([]moment, 0, 3*len(w.Requests))
	for _, r := range w.Requests {
		if r.EndToEnd <= 0 {
			continue
		}
		// A reply that was not streamed may have been in prefill at any time.
		first := r.Sent + cmp.Or(r.TTFT, r.EndToEnd)
		context := r.Input + r.Output/2
		moments = append(moments,
			moment{at: r.Sent, waiting: 1},
			moment{at: first, waiting: -1, decoding: 1, context: context},
			moment{at: r.Sent + r.EndToEnd, decoding: -1, context: -context})
	}
	slices.SortStableFunc(moments, func(a, b moment) int { return cmp.Compare(a.at, b.at) })
	for i := 1; i < len(moments); i++ {
		moments[i].waiting += moments[i-1].waiting
		moments[i].decoding += moments[i-1].decoding
		moments[i].context += moments[i-1].context
	}
	return moments
}
