package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/reprise/reprise/analyze"
)

// maxDetailedSlices limits the kernels, copies and idle stretches that a timeline shows one by one.
const maxDetailedSlices = 90_000

// detail holds the spans in which a timeline shows every slice of a GPU, by the GPU's id. They are in order, and do
// not overlap.
type detail map[int][]span

// covers reports whether a slice overlaps any of its GPU's spans.
func (d detail) covers(s analyze.Slice) bool {
	spans := d[s.GPU]
	next, _ := slices.BinarySearchFunc(spans, s.Start+1, func(one span, at time.Duration) int {
		return cmp.Compare(one.to, at)
	})
	return next < len(spans) && spans[next].from < s.End
}

// sliceStarts holds the start of each slice but the steps, in order and by the GPU's id.
type sliceStarts map[int][]time.Duration

func startsOf(d *analyze.Diagnosis) sliceStarts {
	starts := sliceStarts{}
	for s := range d.Slices() {
		if s.Track != stepsTrack {
			starts[s.GPU] = append(starts[s.GPU], s.Start)
		}
	}
	// Only the slices of one track come in order.
	for _, own := range starts {
		slices.Sort(own)
	}
	return starts
}

// count returns how many slices of some GPUs start in a span.
func (starts sliceStarts) count(during span, gpus ...int) int {
	count := 0
	for _, gpu := range gpus {
		first, _ := slices.BinarySearch(starts[gpu], during.from)
		end, _ := slices.BinarySearch(starts[gpu], during.to)
		count += end - first
	}
	return count
}

// busiest returns the GPU that has the most slices in a span.
func (starts sliceStarts) busiest(during span, gpus []int) int {
	return slices.MaxFunc(gpus, func(a, b int) int {
		return cmp.Compare(starts.count(during, a), starts.count(during, b))
	})
}

// narrowed returns as much of a moment's surroundings as has at most limit slices. It begins a little before the
// moment itself.
func (starts sliceStarts) narrowed(m *moment, limit int) span {
	if starts.count(m.shown, m.gpu) <= limit {
		return m.shown
	}
	own := starts[m.gpu]
	marked, _ := slices.BinarySearch(own, m.at)
	first := max(0, marked-limit/5)
	last := min(len(own)-1, first+limit)
	return span{own[first], own[last]}.within(m.shown)
}

// chooseDetail shares the slices out among some moments, and narrows those that have more than their share. If there
// is room, it takes in the other GPUs at each moment, or even the whole window.
func chooseDetail(starts sliceStarts, window span, gpus []int, all []*moment) detail {
	chosen := detail{}
	if starts.count(window, gpus...) <= maxDetailedSlices {
		for _, gpu := range gpus {
			chosen[gpu] = []span{window}
		}
		return chosen
	}
	// The moments with few slices come first, and leave the rest of their share to the others.
	bySize := slices.SortedStableFunc(slices.Values(all), func(a, b *moment) int {
		return cmp.Compare(starts.count(a.shown, gpus...), starts.count(b.shown, gpus...))
	})
	left := maxDetailedSlices
	for i, m := range bySize {
		limit := left / (len(bySize) - i)
		shownOn := gpus
		if starts.count(m.shown, gpus...) > limit {
			shownOn = []int{m.gpu}
			m.shown = starts.narrowed(m, limit)
		}
		left -= starts.count(m.shown, shownOn...)
		for _, gpu := range shownOn {
			chosen[gpu] = append(chosen[gpu], m.shown)
		}
	}
	for gpu, spans := range chosen {
		chosen[gpu] = joinSpans(spans)
	}
	return chosen
}

// joinSpans returns the union of some spans, in order.
func joinSpans(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var joined []span
	for _, s := range spans {
		last := len(joined) - 1
		if last >= 0 && s.from <= joined[last].to {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}
