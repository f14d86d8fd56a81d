// Package stats says how far the ratio of two runs' statistics could be chance.
//
// Requests are not independent: the turns of a session are alike, and so are requests that queued together. So
// [Risk.GroupMargin] resamples whole groups of them, the same ones on both sides, and [Risk.RoundMargin] goes by
// rounds. A margin is half the width of the 95% interval of the ratio's logarithm. It is infinite if the data cannot
// tell.
package stats

import (
	"math"
	"sort"

	"github.com/reprise/reprise/internal/percentile"
)

// MaxGroups is the most groups that can be resampled. It bounds the work, and more would hardly narrow an interval.
const MaxGroups = 64

// Draw says how often each group was drawn, in whole numbers.
type Draw [MaxGroups]float64

// byGroup has a sum or a count for each group.
type byGroup [MaxGroups]float64

// total adds up the amounts of the groups, each as often as it was drawn.
func (d *Draw) total(amounts *byGroup) float64 {
	var sum float64
	for group := range d {
		sum += d[group] * amounts[group]
	}
	return sum
}

// Statistic computes a figure of one run for any draw of its groups. It returns NaN for a draw without values.
type Statistic func(*Draw) float64

// Point is one observation.
type Point struct {
	Value float64
	// Per is what the value is per, such as seconds. Only a [Rate] uses it, and it is 1 for a mean.
	Per float64
	// Group is below [MaxGroups].
	Group uint8
}

// Points is a list of observations that need not be stored as such, since there may be tens of millions.
type Points struct {
	Len int
	// At returns one of them, counted from 0.
	At func(int) Point
}

// Rate returns the statistic that divides the sum of the values by the sum of what they are per.
func Rate(points Points) Statistic {
	var values, pers byGroup
	for i := range points.Len {
		p := points.At(i)
		values[p.Group] += p.Value
		pers[p.Group] += p.Per
	}
	return func(draw *Draw) float64 {
		return draw.total(&values) / draw.total(&pers)
	}
}

// Percentile returns the statistic that is a percentile of the values. The points must be in ascending order of
// value, and must not change while the statistic is in use.
func Percentile(sorted Points, percent float64) Statistic {
	index := newRankIndex(sorted)
	return func(draw *Draw) float64 {
		count := int(draw.total(&index.counts))
		if count == 0 {
			return math.NaN()
		}
		return index.valueAt(draw, percentile.Rank(count, percent))
	}
}

// rankIndex finds the value of a given rank in a draw, without a walk through all the points.
type rankIndex struct {
	sorted Points
	// counts has the number of points in each group.
	counts byGroup
	// checkpoints[i] has the same for the points before position i*stride.
	checkpoints []byGroup
	stride      int
}

func newRankIndex(sorted Points) *rankIndex {
	const minStride, aboutCheckpoints = 32, 1024
	index := &rankIndex{sorted: sorted, stride: max(minStride, sorted.Len/aboutCheckpoints)}
	for i := range sorted.Len {
		if i%index.stride == 0 {
			index.checkpoints = append(index.checkpoints, index.counts)
		}
		index.counts[sorted.At(i).Group]++
	}
	return index
}

// valueAt returns the value of a rank, counted from 1, among the drawn points. The draw must have that many.
func (x *rankIndex) valueAt(draw *Draw, rank int) float64 {
	firstBeyond := sort.Search(len(x.checkpoints), func(i int) bool {
		return draw.total(&x.checkpoints[i]) >= float64(rank)
	})
	checkpoint := firstBeyond - 1
	seen := draw.total(&x.checkpoints[checkpoint])
	for i := checkpoint * x.stride; i < x.sorted.Len; i++ {
		p := x.sorted.At(i)
		seen += draw[p.Group]
		if seen >= float64(rank) {
			return p.Value
		}
	}
	return math.NaN()
}
