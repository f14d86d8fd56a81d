package serving

import (
	"cmp"
	"slices"
	"sort"

	"github.com/reprise/reprise/analyze/internal/gpu/timeline"
)

// occupancy is how many requests were in flight and decoding at each moment, by the times of their tokens.
type occupancy struct {
	// stretches is in the order of time, and nothing changes within one.
	stretches []stretch
	// width is the most requests that decoded at once for more than a moment.
	width int64
	// latest is the place in stretches at which the last search ended.
	latest int
}

type stretch struct {
	timeline.Interval
	// inFlight counts the requests, and decoding those between their first token and their last.
	inFlight, decoding int64
}

// countChange is a moment at which the counts of a [stretch] change.
type countChange struct {
	at                 int64
	inFlight, decoding int32
}

func newOccupancy(requests []*Request) *occupancy {
	changes := make([]countChange, 0, 4*len(requests))
	add := func(during timeline.Interval, inFlight, decoding int32) {
		if during.Length() > 0 {
			begun := countChange{at: during.Start, inFlight: inFlight, decoding: decoding}
			undone := countChange{at: during.End, inFlight: -inFlight, decoding: -decoding}
			changes = append(changes, begun, undone)
		}
	}
	for _, r := range requests {
		add(timeline.Interval{Start: r.Sent, End: r.End}, 1, 0)
		if r.HasChunks() {
			add(r.decoding(), 0, 1)
		}
	}
	slices.SortFunc(changes, func(a, b countChange) int { return cmp.Compare(a.at, b.at) })
	o := &occupancy{stretches: make([]stretch, 0, len(changes))}
	var now stretch
	for _, change := range changes {
		if change.at > now.Start && now.inFlight > 0 {
			now.End = change.at
			o.stretches = append(o.stretches, now)
		}
		now.Start = change.at
		now.inFlight += int64(change.inFlight)
		now.decoding += int64(change.decoding)
	}
	o.width = o.findWidth()
	return o
}

// findWidth overlooks the fullest twentieth of the time, since one stream's last token can arrive after the first
// of the next.
func (o *occupancy) findWidth() int64 {
	timeAt := map[int64]int64{}
	var width, total int64
	for _, s := range o.stretches {
		if s.decoding > 0 {
			timeAt[s.decoding] += s.Length()
			total += s.Length()
			width = max(width, s.decoding)
		}
	}
	for above := timeAt[width]; width > 1 && 20*above < total; above += timeAt[width] {
		width--
	}
	return width
}

// isFull reports whether a stretch had about a width of streams. In a wide batch, some are always in prefill.
func (s stretch) isFull(width int64) bool { return 10*s.decoding >= 9*width }

// at returns the stretch that holds a moment, or a zero one. It is quickest for a moment soon after the last one.
func (o *occupancy) at(moment int64) stretch {
	const nearby = 64
	from, to := 0, len(o.stretches)
	if next := o.latest + nearby; next < to && o.stretches[o.latest].Start <= moment && moment < o.stretches[next].End {
		from, to = o.latest, next
	}
	i := from + sort.Search(to-from, func(i int) bool { return o.stretches[from+i].End > moment })
	o.latest = i
	if i == len(o.stretches) || o.stretches[i].Start > moment {
		return stretch{}
	}
	return o.stretches[i]
}
