package timeline

import (
	"cmp"
	"slices"
	"sort"
)

// Interval is [Start, End).
type Interval struct{ Start, End int64 }

// Length is never negative.
func (i Interval) Length() int64 { return max(0, i.End-i.Start) }

// Clip returns the part of i that lies in other, which may be empty.
func (i Interval) Clip(other Interval) Interval {
	return Interval{max(i.Start, other.Start), min(i.End, other.End)}
}

// Union sorts intervals and merges those that touch, in place.
func Union(intervals []Interval) []Interval {
	slices.SortFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
	merged := intervals[:0]
	for _, next := range intervals {
		if last := len(merged) - 1; last >= 0 && next.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, next.End)
		} else if next.Length() > 0 {
			merged = append(merged, next)
		}
	}
	return merged
}

// Overlapping returns those of a [Union] that overlap span.
func Overlapping(union []Interval, span Interval) []Interval {
	union = union[sort.Search(len(union), func(i int) bool { return union[i].End > span.Start }):]
	return union[:sort.Search(len(union), func(i int) bool { return union[i].Start >= span.End })]
}

// Covered is how much of span lies in a [Union].
func Covered(union []Interval, span Interval) (ns int64) {
	for _, i := range Overlapping(union, span) {
		ns += i.Clip(span).Length()
	}
	return ns
}

// Total is the sum of the lengths.
func Total(intervals []Interval) (ns int64) {
	for _, i := range intervals {
		ns += i.Length()
	}
	return ns
}
